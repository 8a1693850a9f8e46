"""The pages that `tabsra serve` shows."""
