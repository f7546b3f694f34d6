"""The first tables, and the triggers that keep the audit trail append-only."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, LargeBinary, String, Text

revision, down_revision = "1", None

_SEQUENCE = BigInteger().with_variant(Integer, "sqlite")
_REFUSAL = "'the audit trail is append-only'"


def upgrade() -> None:
    op.create_table(
        "patients",
        Column("id", String(36), primary_key=True),
        Column("code", Text, nullable=False),
        Column("folded_code", Text, nullable=False, unique=True),
    )
    op.create_table(
        "visits",
        Column("seq", _SEQUENCE, primary_key=True),
        Column("id", String(36), nullable=False, unique=True),
        Column(
            "patient_id",
            String(36),
            ForeignKey("patients.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        Column("created_us", BigInteger, nullable=False),
        Column("video_consent", Boolean, nullable=False),
        Column("pinned_bundle", Text, nullable=False),
        Column("note", Text, nullable=False),
    )
    op.create_table(
        "entries",
        Column("visit_id", String(36), ForeignKey("visits.id", ondelete="CASCADE"), primary_key=True),
        Column("side", Integer, primary_key=True),
        Column("item", String(32), primary_key=True),
        Column("kind", Integer, nullable=False),
        Column("score", Integer),
        Column("trial_id", String(36), nullable=False),
    )
    op.create_table(
        "signatures",
        Column("seq", _SEQUENCE, primary_key=True),
        Column(
            "visit_id", String(36), ForeignKey("visits.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        Column("rater", Text, nullable=False),
        Column("time_us", BigInteger, nullable=False),
        Column("reason", Text, nullable=False),
        Column("change", Text, nullable=False),
    )
    op.create_table(
        "trials",
        Column("seq", _SEQUENCE, primary_key=True),
        Column("id", String(36), nullable=False, unique=True),
        Column("visit_id", String(36), ForeignKey("visits.id", ondelete="CASCADE")),
        Column("owner_id", String(36), nullable=False),
        Column("created_us", BigInteger, nullable=False),
        Column("item", String(32), nullable=False),
        Column("side", Integer, nullable=False),
        Column("stream_sha256", String(64), nullable=False),
        Column("urgency", Integer),
        Column("start", LargeBinary, nullable=False),
        Column("assessment", LargeBinary, nullable=False),
        Index("trials_by_visit", "visit_id", "seq"),
        Index("trials_by_owner", "owner_id", "seq"),
        Index("trials_by_urgency", "urgency", "seq"),
    )
    op.create_table(
        "motions",
        Column("trial_id", String(36), ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True),
        Column("motion", LargeBinary, nullable=False),
    )
    op.create_table(
        "frame_sets",
        Column("trial_id", String(36), ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True),
        Column("seq", Integer, primary_key=True),
        Column("frames", LargeBinary, nullable=False),
    )
    op.create_table(
        "ratings",
        Column("trial_id", String(36), ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True),
        Column("folded_rater", Text, primary_key=True),
        Column("rating", LargeBinary, nullable=False),
    )
    op.create_table(
        "tokens",
        Column("sha256", String(64), primary_key=True),
        Column("holder_id", String(36), nullable=False),
        Column("name", Text, nullable=False),
        Column("role", String(16), nullable=False),
        Column("revoked", Boolean, nullable=False),
    )
    op.create_table(
        "audit",
        Column("seq", _SEQUENCE, primary_key=True),
        Column("time_us", BigInteger, nullable=False),
        Column("actor_id", String(36), nullable=False),
        Column("action", String(32), nullable=False),
        Column("subject_id", String(36), nullable=False, index=True),
    )
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER no_{change} BEFORE {change} ON audit BEGIN SELECT RAISE(ABORT, "
                f"{_REFUSAL}); END"
            )
    else:
        op.execute(
            f"CREATE FUNCTION refuse() RETURNS trigger AS $$ BEGIN RAISE {_REFUSAL}; END $$ LANGUAGE plpgsql"
        )
        op.execute(
            "CREATE TRIGGER no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit EXECUTE FUNCTION refuse()"
        )
