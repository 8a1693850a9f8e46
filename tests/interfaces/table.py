"""Names and categories that would break a query or a pattern, were they not kept as text."""

HOME = """home"; DROP TABLE cases; -- {0} 100%"""
HOMES = ["Own", "O'Neil {flat} \\ (a|b)*", "Café Été", "İyi ΟΔΟΣ Straße"]
