"""What calls are found by, and a record for each placed call that ended without being dialled."""

from datetime import UTC, datetime

import sqlalchemy as sql
from alembic import op

revision = "0005"
down_revision = "0004"

FULL_TEXT = {
    "postgresql": [
        "CREATE INDEX call_search ON call_words USING gin (array_to_tsvector(string_to_array(words, ' ')))"
    ],
    "sqlite": [
        "CREATE VIRTUAL TABLE call_search USING fts5"
        "(words, content=call_words, content_rowid=id, tokenize=ascii, detail=none, columnsize=0)",
        "CREATE TRIGGER words_added AFTER INSERT ON call_words BEGIN"
        " INSERT INTO call_search (rowid, words) VALUES (new.id, new.words); END",
        "CREATE TRIGGER words_deleted AFTER DELETE ON call_words BEGIN"
        " INSERT INTO call_search (call_search, rowid, words) VALUES ('delete', old.id, old.words); END",
    ],
}


def upgrade() -> None:
    for name in "direction", "number", "ended_as":
        op.add_column("calls", sql.Column(name, sql.String))
    for name in "interruptions", "failed_tools", "words_id":
        op.add_column("calls", sql.Column(name, sql.Integer))
    op.add_column("calls", sql.Column("cost", sql.Double))
    op.add_column("calls", sql.Column("gaps", sql.JSON))
    for name in "ended_as", "words_id":
        op.create_index(f"ix_calls_{name}", "calls", [name])
    op.create_table(
        "call_words",
        sql.Column("id", sql.Integer, primary_key=True),
        sql.Column(
            "call_id", sql.String, sql.ForeignKey("calls.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        sql.Column("words", sql.String, nullable=False),
    )
    database = op.get_bind()
    for statement in FULL_TEXT[database.engine.name]:
        op.execute(statement)
    unlisted = "SELECT * FROM placed_calls WHERE status = 'ended' AND id NOT IN (SELECT id FROM calls)"
    started = sql.column("started", sql.DateTime(timezone=True))
    calls = sql.table("calls", *map(sql.column, ("id", "transport", "agent")), started)
    for row in database.execute(sql.text(unlisted)).all():
        when = datetime.fromtimestamp(min(row.due, row.touched), UTC)
        op.execute(calls.insert().values(id=row.id, transport="none", agent=row.agent, started=when))
