"""Run the migrations inside the ledger's own locked transaction."""

from alembic import context

# A version table of our own, as Prefect's may lie in the same database.
context.configure(context.config.attributes["connection"], version_table="tabsra_revision")
context.run_migrations()
