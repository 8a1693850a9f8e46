"""`python -m tabsra` is the `tabsra` command."""

from tabsra.cli import main

if __name__ == "__main__":
    main()
