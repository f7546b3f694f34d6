"""Whether the hand was used as the item asks.

These come from a network that has seen only rendered hands, and from landmarks of a hand that is half
hidden. So they can confirm, but what they doubt goes to the clinician and never lowers a score alone.
"""

import numpy as np

from aratlive.models.arrays import Floats, softmax
from aratlive.models.protocol.vocabulary import Finger, Phase
from aratlive.models.rules.attempts import Attempt

_DOUBTFUL, _UNREMARKABLE = 0.45, 0.97
_CENTRE_ERROR_SHARE = 0.15  # of an object's size, since its centre is that of the part which was followed
_SURE_OF_FINGER = 0.7
_WRONG_GRASP_LOGIT = 0.0


def _grasp_logits(attempt: Attempt) -> Floats | None:
    """The mean over the carry, or over the grasp while there has been no carry."""
    segment = attempt.last(Phase.MTR) or attempt.last(Phase.T)
    if segment is None:
        return None
    motion = attempt.motion[attempt.local(segment)]
    seen = motion.grasp_seen > 0
    return motion.grasp_logits[seen].mean(axis=0) if seen.any() else None


def opposing_finger(attempt: Attempt) -> tuple[Finger, float] | None:
    """The likeliest, and its probability."""
    logits = _grasp_logits(attempt)
    if logits is None:
        return None
    probabilities = softmax(logits[1:])
    return Finger(1 + int(probabilities.argmax())), float(probabilities.max())


def right_finger(attempt: Attempt) -> float:
    finger, probability = opposing_finger(attempt) or (None, 0.0)
    return _UNREMARKABLE if finger is attempt.item.finger and probability > _SURE_OF_FINGER else _DOUBTFUL


def right_grasp(attempt: Attempt) -> float:
    """A large object must not be raked against the palm, a small one must be held by the pads."""
    item, carry = attempt.item, attempt.last(Phase.MTR)
    if item.object is None:
        return 1.0
    if item.object.grasp == "pads":
        logits = _grasp_logits(attempt)
        by_pads = attempt.last(Phase.T) is None if logits is None else logits[0] > _WRONG_GRASP_LOGIT
        return _UNREMARKABLE if by_pads else _DOUBTFUL
    if item.object.grasp != "large" or carry is None or not attempt.has_depth(attempt.local(carry)):
        return _UNREMARKABLE
    motion = attempt.motion[attempt.local(carry)]
    seen = (motion.hand_seen > 0) & (motion.object_seen > 0)
    return (
        _DOUBTFUL
        if seen.any() and np.median(motion.thumb_nearer_m[seen]) < -_CENTRE_ERROR_SHARE * item.object_size_m
        else _UNREMARKABLE
    )
