"""The tables as they are today. A change here needs a revision in migrations/versions."""

import sqlalchemy as sql

metadata = sql.MetaData()
calls = sql.Table(
    "calls",
    metadata,
    sql.Column("id", sql.String, primary_key=True),
    sql.Column("started", sql.DateTime(timezone=True), nullable=False, index=True),
    sql.Column("transport", sql.String, nullable=False),
    sql.Column("agent", sql.String),
    # The rest is for finding calls, and index.py works it out from the other tables.
    sql.Column("direction", sql.String),
    sql.Column("number", sql.String),
    sql.Column("ended_as", sql.String, index=True),  # null until the call has been indexed
    sql.Column("interruptions", sql.Integer),
    sql.Column("failed_tools", sql.Integer),
    sql.Column("cost", sql.Double),
    sql.Column("gaps", sql.JSON),
    sql.Column("words_id", sql.Integer, index=True),
)
# Each database keeps a full-text index of it, named call_search.
call_words = sql.Table(
    "call_words",
    metadata,
    sql.Column("id", sql.Integer, primary_key=True),
    sql.Column("call_id", sql.ForeignKey("calls.id", ondelete="CASCADE"), nullable=False, index=True),
    sql.Column("words", sql.String, nullable=False),
)
call_events = sql.Table(
    "events",
    metadata,
    sql.Column("id", sql.Integer, primary_key=True),
    sql.Column("call_id", sql.ForeignKey("calls.id"), nullable=False, index=True),
    sql.Column("kind", sql.String, nullable=False),
    sql.Column("data", sql.JSON, nullable=False),
)
audio = sql.Table(
    "audio",
    metadata,
    sql.Column("call_id", sql.ForeignKey("calls.id"), primary_key=True),
    sql.Column("chunk", sql.Integer, primary_key=True),
    sql.Column("samples", sql.LargeBinary, nullable=False),  # 24 kHz stereo PCM16, deflated
)
# Which process has each live call. It renews `seen` for as long as it lives.
holds = sql.Table(
    "holds",
    metadata,
    sql.Column("call_id", sql.String, primary_key=True),
    sql.Column("host", sql.String, nullable=False),
    sql.Column("pid", sql.Integer, nullable=False),
    sql.Column("url", sql.String),
    sql.Column("seen", sql.DateTime(timezone=True), nullable=False),
)
placed_calls = sql.Table(
    "placed_calls",
    metadata,
    sql.Column("id", sql.String, primary_key=True),
    sql.Column("idempotency_key", sql.String, unique=True),
    sql.Column("fingerprint", sql.String, nullable=False),
    sql.Column("request", sql.JSON, nullable=False),
    sql.Column("by_hand", sql.Boolean, nullable=False),
    sql.Column("reserved", sql.Boolean, nullable=False),  # for the process that placed it, while that lives
    sql.Column("status", sql.String, nullable=False, index=True),
    sql.Column("attempts", sql.Integer, nullable=False),
    sql.Column("due", sql.Double, nullable=False),
    sql.Column("touched", sql.Double, nullable=False),  # the last change, or sign of life
    sql.Column("result", sql.JSON),
    sql.Column("agent", sql.String),
)
# The queue of what is done between calls: events, timers, and writes that the owner has approved.
jobs = sql.Table(
    "jobs",
    metadata,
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
# What the owner is told, or with an `action`, asked. `link` is the hash of its single-use token.
asks = sql.Table(
    "asks",
    metadata,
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
