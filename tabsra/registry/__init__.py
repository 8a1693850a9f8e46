"""Immutable versions, and the ledger of all that is done with them."""
