"""Beside the stages: immutable versions, and the ledger of all that is done with them."""

from tabsra.registry.history import Decision, History, Version
from tabsra.registry.ledger import Entry
from tabsra.registry.store import Registry, private_folder

__all__ = ["Decision", "Entry", "History", "Registry", "Version", "private_folder"]
