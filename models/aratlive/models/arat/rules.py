"""Our reading of the scoring rules. `docs/scoring.md` gives the sources, for a clinician to check."""

from aratlive.models.arat.items import Item, Phase, Target

SCORES = 4
TRIAL_LIMIT_S = 60.0

TIME_RULE = "5 s"
TIME_FOR_3_S = 5.0  # from movement onset to release or touch
TRUNK_TRAVEL_FOR_3_M = 0.10  # of the shoulders' midpoint
HEAD_TRAVEL_FOR_3_M = 0.09  # of the head on the shoulders, in a gross movement

LIFT_M = 0.02  # an object that has risen less was not lifted
SHELF_HEIGHT_M = 0.37
SHELF_RISE_M = 0.30  # an object at rest this far above its start is on the shelf
GROSS_ONSET_M = 0.06  # a hand that has travelled less has not started
CONTACT_M = {Target.MOUTH: 0.035, Target.TOP_OF_HEAD: 0.05, Target.BACK_OF_HEAD: 0.05}

# The phases of an object item share out its 5 s. A touch may be held for as long as the patient likes.
_SLOW_WITH_OBJECT_S = {Phase.IP: 1.4, Phase.T: 0.9, Phase.MTR: 1.8, Phase.PR: 0.9}
_SLOW_GROSS_S = {Phase.MTR: 4.0, Phase.PR: TRIAL_LIMIT_S}


def slow_phase_s(item: Item, phase: Phase) -> float:
    return (_SLOW_WITH_OBJECT_S if item.has_object else _SLOW_GROSS_S)[phase]
