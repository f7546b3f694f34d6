"""Our reading of the scoring rules. `docs/scoring.md` gives the sources, for a clinician to check."""

from enum import Enum

from aratlive.models.protocol.items import Item, Phase, Side, Target

SCORES = 4
TRIAL_LIMIT_S = 60.0


class TimeRule(Enum):
    """What a 3 must beat, from movement onset to release or touch."""

    FIVE_SECONDS = "5 s"  # except for pouring, which takes healthy people longer and uses its norm
    NORMS = "per-item norms"


# Right, left. One clinic's cut-offs, apparently the healthy elderly's mean plus two deviations.
NORMS_S = {
    "block-10cm": (4.1, 4.3),
    "block-2.5cm": (3.6, 3.5),
    "block-5cm": (3.6, 3.5),
    "block-7.5cm": (3.8, 3.9),
    "ball": (3.7, 3.9),
    "stone": (3.5, 3.8),
    "pour": (7.8, 7.9),
    "tube-2.25cm": (4.1, 4.2),
    "tube-1cm": (4.1, 4.4),
    "washer": (3.9, 4.1),
    "bearing-ring": (4.4, 4.5),
    "marble-index": (3.9, 3.7),
    "bearing-middle": (4.0, 4.1),
    "bearing-index": (3.8, 4.2),
    "marble-ring": (3.8, 4.2),
    "marble-middle": (3.8, 3.9),
    "hand-behind-head": (2.6, 2.8),
    "hand-on-head": (2.6, 2.8),
    "hand-to-mouth": (2.4, 2.5),
}

# Begun
LIFT_M = 0.02  # an object that has risen less was not lifted
GROSS_ONSET_M = 0.05  # a hand that has travelled less has not started

# Completed
SHELF_HEIGHT_M = 0.37
SHELF_RISE_M = 0.30  # an object at rest this far above its start is on the shelf
PEG_ADVANCE_M = 0.22  # or this far beyond it, on the peg or bolt
POUR_INWARD_M, POUR_TILT_DEG = (
    0.05,
    35.0,
)  # the glass goes this far across, and the thumb drops below this slope
CONTACT_M = {Target.MOUTH: 0.035, Target.TOP_OF_HEAD: 0.055, Target.BACK_OF_HEAD: 0.055}

# Any of these makes a completed task a 2.
TRUNK_TRAVEL_M = 0.10  # of the shoulders' midpoint
SHOULDER_HIKE_M = 0.07  # a smaller one is below what the body network resolves
ABDUCTION_DEG = {
    Target.SHELF: 55.0,
    Target.PEG: 55.0,
    Target.BOLT: 55.0,
    Target.GLASS: 70.0,
    Target.MOUTH: 45.0,
}
ELBOW_FLEXION_DEG = 100.0  # still, at the shelf, peg or bolt
HEAD_DROP_M = 0.058  # below the shoulders' level, as measured: a raised arm alone reads as 2.5 cm
PALM_AWAY_DEG = 90.0  # from facing the head, at the touch
FALL_M = 0.025  # of the object, when it is let go
OTHER_HAND_M = 0.10  # from the tested forearm

# Any of these, or one of the above during it, makes a finished phase a 2.
ROUGH_UNITS = 5  # movement units; twice as many when pouring
WRIST_FLEXION_DEG = 40.0  # at lift-off

# The phases of an object item share out its 5 s. A touch may be held for as long as the patient likes.
_SLOW_WITH_OBJECT_S = {Phase.IP: 1.4, Phase.T: 0.9, Phase.MTR: 1.8, Phase.PR: 0.9}
_SLOW_POURING_S = _SLOW_WITH_OBJECT_S | {Phase.MTR: 4.7}
_SLOW_GROSS_S = {Phase.MTR: 4.0, Phase.PR: TRIAL_LIMIT_S}


def time_limit_s(item: Item, side: Side, rule: TimeRule) -> float:
    if rule is TimeRule.NORMS or item.target is Target.GLASS:
        return NORMS_S[item.name][side is Side.LEFT]
    return 5.0


def least_rotation_deg(item: Item) -> float:
    """A forearm turned further palm-down than this is an impaired element. 0 is level, 90 thumb up."""
    return 40.0 if item.object_kind in ("tube", "glass") else -15.0


def slow_phase_s(item: Item, phase: Phase) -> float:
    if item.target is Target.GLASS:
        return _SLOW_POURING_S[phase]
    return (_SLOW_WITH_OBJECT_S if item.has_object else _SLOW_GROSS_S)[phase]
