"""Create the ledger, with triggers that refuse to change or delete an entry."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_REFUSAL = "the tabsra ledger is append-only"


def upgrade() -> None:
    """Create the tables and their triggers."""
    op.create_table(
        "tabsra_heads",
        sa.Column("project", sa.Text, primary_key=True),
        sa.Column("hash", sa.Text, nullable=False),
    )
    op.create_table(
        "tabsra_ledger",
        sa.Column("project", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("at", "kind", "by", "details", "previous", "hash")
        ),
    )
    if op.get_bind().dialect.name == "sqlite":
        for action in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER tabsra_no_{action.lower()} BEFORE {action} ON tabsra_ledger "
                f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
            )
    else:
        op.execute(
            "CREATE FUNCTION tabsra_refuse() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION '{_REFUSAL}'; END $$"
        )
        op.execute(
            "CREATE TRIGGER tabsra_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON tabsra_ledger "
            "FOR EACH STATEMENT EXECUTE FUNCTION tabsra_refuse()"
        )
