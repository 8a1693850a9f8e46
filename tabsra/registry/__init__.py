"""Beside the stages: immutable versions, and the ledger of all that is done with them."""

from tabsra.registry.access import system_account
from tabsra.registry.alerts import Alert, open_alerts
from tabsra.registry.history import Decision, History, Version
from tabsra.registry.ledger import Entry
from tabsra.registry.store import Registry, private_folder

__all__ = [
    "Alert",
    "Decision",
    "Entry",
    "History",
    "Registry",
    "Version",
    "open_alerts",
    "private_folder",
    "system_account",
]
