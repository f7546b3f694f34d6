"""Why a trial got its score, or none."""

from dataclasses import dataclass
from enum import Enum, auto


class ReasonCode(Enum):
    SLOW = auto()
    TRUNK_LEAN = auto()
    HEAD_BENT = auto()
    SHOULDER_HIKE = auto()
    ABDUCTION = auto()
    ELBOW_NOT_EXTENDED = auto()
    FUMBLED_RELEASE = auto()
    OTHER_HAND_HELPED = auto()
    NEEDS_ANSWER = auto()
    NO_MOVEMENT = auto()
    OBJECT_NOT_LIFTED = auto()
    TARGET_NOT_REACHED = auto()
    COMPLETED = auto()
    STANDING = auto()
    SINGLE_VIEW = auto()
    INTERRUPTED = auto()
    TOO_SHORT = auto()
    PATIENT_NOT_SEEN = auto()
    HAND_NOT_SEEN = auto()
    OBJECT_NOT_SEEN = auto()
    START_NOT_SEEN = auto()
    OTHER_ARM_MOVED = auto()
    CALIBRATION_MISMATCH = auto()
    UNCERTAIN = auto()
    EXPERTS_DISAGREE = auto()
    INCOMPATIBLE = auto()
    UNFAMILIAR_PATTERN = auto()
    EXPERTS_LEFT_OUT = auto()
    SITE_STANDARD = auto()
    VIEW_MISSING = auto()
    LOW_FRAME_RATE = auto()
    WRONG_OBJECT = auto()
    PICTURE_FROZEN = auto()
    TOO_DARK = auto()
    CAMERA_MOVED = auto()
    ENDED_EARLY = auto()
    STARTED_LATE = auto()
    BACK_OF_HAND = auto()


@dataclass(frozen=True)
class Reason:
    code: ReasonCode
    text: str
