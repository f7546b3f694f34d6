"""What a clinician may be asked."""

from dataclasses import dataclass
from enum import Enum, auto


class Topic(Enum):
    """What a question is about."""

    BEGUN = auto()
    FINGER = auto()
    TARGET = auto()
    RELEASE = auto()
    GRASP = auto()
    SPILL = auto()
    POSTURE = auto()
    TIME = auto()
    OBJECT = auto()


@dataclass(frozen=True)
class Question:
    topic: Topic
    text: str
    score_if_yes: int
    score_if_no: int
