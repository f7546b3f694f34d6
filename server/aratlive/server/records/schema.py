"""The tables as they are now. Any change needs a migration. Enums are stored as the proto's numbers."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

metadata = MetaData()
_SEQUENCE = BigInteger().with_variant(Integer, "sqlite")  # which numbers its rows only under that type

patients = Table(
    "patients",
    metadata,
    Column("id", String(36), primary_key=True),
    Column("code", Text, nullable=False),
    Column("folded_code", Text, nullable=False, unique=True),
)
visits = Table(
    "visits",
    metadata,
    Column("seq", _SEQUENCE, primary_key=True),
    Column("id", String(36), nullable=False, unique=True),
    Column("patient_id", ForeignKey("patients.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("created_us", BigInteger, nullable=False),
    Column("video_consent", Boolean, nullable=False),
    Column("pinned_bundle", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("revision", Integer, nullable=False, server_default="1"),
    Column("number", Integer, nullable=False, server_default="1"),
    Column("findings", LargeBinary),  # a Findings, once it is signed
)
# What made each revision after the first, so that a stale writer can be told.
revisions = Table(
    "revisions",
    metadata,
    Column("visit_id", ForeignKey("visits.id", ondelete="CASCADE"), primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("change_id", String(36), nullable=False),
    Column("rater", Text, nullable=False),
    Column("words", Text, nullable=False),
)
entries = Table(
    "entries",
    metadata,
    Column("visit_id", ForeignKey("visits.id", ondelete="CASCADE"), primary_key=True),
    Column("side", Integer, primary_key=True),
    Column("item", String(32), primary_key=True),
    Column("kind", Integer, nullable=False),
    Column("score", Integer),
    Column("trial_id", String(36), nullable=False),
)
# A visit's first row is its signature, and the rest are its amendments.
signatures = Table(
    "signatures",
    metadata,
    Column("seq", _SEQUENCE, primary_key=True),
    Column("visit_id", ForeignKey("visits.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("rater", Text, nullable=False),
    Column("time_us", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    Column("change", Text, nullable=False),
    Column("detail", LargeBinary),  # an amendment's: a Signature with only `entry_changes` and `earlier_note`
)
trials = Table(
    "trials",
    metadata,
    Column("seq", _SEQUENCE, primary_key=True),
    Column("id", String(36), nullable=False, unique=True),
    Column("visit_id", ForeignKey("visits.id", ondelete="CASCADE")),
    Column("owner_id", String(36), nullable=False),
    Column("created_us", BigInteger, nullable=False),
    Column("item", String(32), nullable=False),
    Column("side", Integer, nullable=False),
    Column("stream_sha256", String(64), nullable=False),
    Column("urgency", Integer),  # of review; null once it has been rated
    Column("start", LargeBinary, nullable=False),  # a Start
    Column("assessment", LargeBinary, nullable=False),  # an Assessment, without its motion
    Index("trials_by_visit", "visit_id", "seq"),
    Index("trials_by_owner", "owner_id", "seq"),
    Index("trials_by_urgency", "urgency", "seq"),
)
motions = Table(
    "motions",
    metadata,
    Column("trial_id", ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True),
    Column("motion", LargeBinary, nullable=False),  # an Assessment with only `trajectories` and `movement`
)
frame_sets = Table(
    "frame_sets",
    metadata,
    Column("trial_id", ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("frames", LargeBinary, nullable=False),  # a FrameSet
)
ratings = Table(
    "ratings",
    metadata,
    Column("trial_id", ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True),
    Column("folded_rater", Text, primary_key=True),
    Column("rating", LargeBinary, nullable=False),  # a Rating
)
tokens = Table(
    "tokens",
    metadata,
    Column("sha256", String(64), primary_key=True),
    Column("holder_id", String(36), nullable=False),  # shared by a name's tokens, old and new
    Column("name", Text, nullable=False),
    Column("role", String(16), nullable=False),
    Column("revoked", Boolean, nullable=False),
)
audit = Table(
    "audit",
    metadata,
    Column("seq", _SEQUENCE, primary_key=True),
    Column("time_us", BigInteger, nullable=False),
    Column("actor_id", String(36), nullable=False),
    Column("action", String(32), nullable=False),
    Column("subject_id", String(36), nullable=False, index=True),
)
