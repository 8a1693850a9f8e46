"""The evidence behind each report, and its rendering."""
