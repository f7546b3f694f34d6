"""A visit's revision, number and frozen findings, and each amendment's entries."""

import re

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, LargeBinary, String, Text, text

from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

revision, down_revision = "2", "1"

_CHANGED_ENTRY = re.compile(r"(left|right) (\S+): (.+) to (.+)")


def upgrade() -> None:
    op.add_column("visits", Column("revision", Integer, nullable=False, server_default="1"))
    op.add_column("visits", Column("number", Integer, nullable=False, server_default="1"))
    op.add_column("visits", Column("findings", LargeBinary))
    op.add_column("signatures", Column("detail", LargeBinary))
    op.create_table(
        "revisions",
        Column("visit_id", String(36), ForeignKey("visits.id", ondelete="CASCADE"), primary_key=True),
        Column("revision", Integer, primary_key=True),
        Column("change_id", String(36), nullable=False),
        Column("rater", Text, nullable=False),
        Column("words", Text, nullable=False),
    )
    op.execute(
        "UPDATE visits SET number = (SELECT count(*) FROM visits AS earlier "
        "WHERE earlier.patient_id = visits.patient_id AND earlier.seq <= visits.seq)"
    )
    connection = op.get_bind()
    for seq, words in connection.execute(text("SELECT seq, change FROM signatures WHERE change <> ''")).all():
        connection.execute(
            text("UPDATE signatures SET detail = :detail WHERE seq = :seq"),
            {"seq": seq, "detail": _detail(words).SerializeToString()},
        )


def _detail(words: str) -> rpb.Signature:
    """Version 1 kept only words, such as "right ball: 2 to not tested; the note"."""
    detail = rpb.Signature()
    for part in words.split("; "):
        if match := _CHANGED_ENTRY.fullmatch(part):
            side, item, before, after = match.groups()
            detail.entry_changes.add(before=_entry(side, item, before), after=_entry(side, item, after))
        else:
            detail.earlier_note = ""
    return detail


def _entry(side: str, item: str, words: str) -> rpb.Entry:
    entry = rpb.Entry(side=pb.Side.Value(f"SIDE_{side.upper()}"), item=item)
    if words == "not tested":
        entry.kind = rpb.ENTRY_KIND_NOT_TESTED
    elif words != "no entry":
        entry.kind = rpb.ENTRY_KIND_CREDITED if words.endswith("by skip") else rpb.ENTRY_KIND_PERFORMED
        entry.score = int(words[0])
    return entry
