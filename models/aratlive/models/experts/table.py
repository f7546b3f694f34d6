"""The sources of tokens, and the learned experts that read them. docs/extending.md adds a row to each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from aratlive.models.arrays import Floats
from aratlive.models.experts import kinematic_tokens
from aratlive.models.experts.appearance import CropSequence
from aratlive.models.experts.skeleton_clips import skeleton_clip
from aratlive.models.phases.segments import Segment
from aratlive.models.rules.attempts import Attempt
from aratlive.models.runtime.bundle import Networks
from aratlive.models.state.record import VIEWS

KINEMATICS, SKELETON, APPEARANCE = "kinematics", "skeleton", "appearance"
SAFT = "saft"


@dataclass(frozen=True)
class EndedPhase:
    """All that a source may read."""

    attempt: Attempt
    segment: Segment
    networks: Networks
    crops: Mapping[str, CropSequence]  # by view


@dataclass(frozen=True)
class Source:
    name: str
    group: str
    read: Callable[[EndedPhase], Floats | list[float] | None]
    width: int | None = None  # None for that of the network that its group is named after
    # A token is read again only if this has changed. "phase" is its movement, with its aftermath.
    reads: Literal["attempt", "phase", "crops"] = "attempt"


@dataclass(frozen=True)
class Expert:
    name: str
    architecture: Literal["saft", "by_phase"]
    groups: tuple[str, ...]  # it reads those that the bundle has
    least_groups: int = 1


def _kinematic(name: str, token: Callable[[Attempt, Segment], kinematic_tokens.Token], width: int) -> Source:
    return Source(name, KINEMATICS, lambda phase: token(phase.attempt, phase.segment), width)


def _skeleton_token(view: str, phase: EndedPhase) -> Floats | None:
    clip = skeleton_clip(kinematic_tokens.with_aftermath(phase.attempt, phase.segment), view)
    return None if clip is None else phase.networks.run(SKELETON, {"clips": clip})


def _appearance_token(view: str, phase: EndedPhase) -> Floats | None:
    if view not in phase.crops:
        return None
    count = phase.networks.input_shape(APPEARANCE)[1]
    clip = phase.crops[view].clip(phase.segment.start_s, phase.segment.end_s, count)
    return None if clip is None else phase.networks.run(APPEARANCE, {"clip": clip})


SOURCES = (
    _kinematic("arm", kinematic_tokens.arm_token, 16),
    _kinematic("hand", kinematic_tokens.hand_token, 8),
    _kinematic("posture", kinematic_tokens.posture_token, 10),
    _kinematic("trunk", kinematic_tokens.trunk_token, 4),
    _kinematic("object", kinematic_tokens.object_token, 11),
    _kinematic("head", kinematic_tokens.head_token, 9),
    *(
        Source(f"{SKELETON}_{view}", SKELETON, partial(_skeleton_token, view), reads="phase")
        for view in VIEWS
    ),
    *(
        Source(f"{APPEARANCE}_{view}", APPEARANCE, partial(_appearance_token, view), reads="crops")
        for view in VIEWS
    ),
)
GROUPS = tuple(dict.fromkeys(source.group for source in SOURCES))
EXPERTS = (
    Expert(SAFT, "saft", GROUPS),
    Expert(KINEMATICS, "by_phase", (KINEMATICS,)),
    Expert(SKELETON, "by_phase", (SKELETON,)),
    Expert(APPEARANCE, "by_phase", (APPEARANCE,)),
    Expert("fused", "by_phase", GROUPS, least_groups=2),
)


def source_names(groups: Sequence[str]) -> list[str]:
    return [source.name for source in SOURCES if source.group in groups]


def experts_for(groups: Sequence[str]) -> dict[Expert, list[str]]:
    """Those that these groups allow, each with the names of its sources."""
    read = {expert: [group for group in expert.groups if group in groups] for expert in EXPERTS}
    return {expert: source_names(own) for expert, own in read.items() if len(own) >= expert.least_groups}
