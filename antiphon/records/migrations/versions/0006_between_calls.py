"""The queue of events and timers, and what the owner is told and asked."""

import sqlalchemy as sql
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "jobs",
        sql.Column("serial", sql.Integer, primary_key=True),
        sql.Column("id", sql.String, nullable=False, unique=True),
        sql.Column("agent", sql.String, nullable=False),
        sql.Column("kind", sql.String, nullable=False),
        sql.Column("thread", sql.String, nullable=False, index=True),
        sql.Column("event", sql.JSON, nullable=False),
        sql.Column("plan", sql.JSON, nullable=False),
        sql.Column("status", sql.String, nullable=False, index=True),
        sql.Column("attempts", sql.Integer, nullable=False),
        sql.Column("due", sql.Double, nullable=False),
        sql.Column("touched", sql.Double, nullable=False),
        sql.Column("outcome", sql.String, nullable=False),
        sql.Column("call_id", sql.String),
    )
    op.create_table(
        "asks",
        sql.Column("id", sql.String, primary_key=True),
        sql.Column("agent", sql.String, nullable=False),
        sql.Column("text", sql.String, nullable=False),
        sql.Column("urgent", sql.Boolean, nullable=False),
        sql.Column("action", sql.JSON(none_as_null=True)),
        sql.Column("status", sql.String, nullable=False, index=True),
        sql.Column("made", sql.Double, nullable=False),
        sql.Column("link", sql.String, index=True),
        sql.Column("push_due", sql.Double),
        sql.Column("push_at", sql.Double),
        sql.Column("call_due", sql.Double),
        sql.Column("call_at", sql.Double),
    )
