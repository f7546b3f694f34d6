"""Judges a trial of a gross item, from where the hand went."""

import numpy as np

from aratlive.models.arrays import lengths, unit
from aratlive.models.protocol.items import Phase
from aratlive.simulation.figure import hand, truth
from aratlive.simulation.figure.body import HEAD_SITES
from aratlive.simulation.figure.measures import Kinematics, end_of_approach, first
from aratlive.simulation.figure.rotations import dot
from aratlive.simulation.figure.timeline import RATE_HZ
from aratlive.simulation.figure.truth import Answers, Span, Truth

_TOUCH_M = 0.015
_ON_SITE_M = {"mouth": 0.028, "crown": 0.04, "occiput": 0.04}
_RESTING_M_S, _RESTING_FRAMES = 0.15, 5
_HEAD_BEND_DEG = 20.0
_MOUTH_ABDUCTION_DEG = 45.0
_SLOW_S = {Phase.MTR: 4.0, Phase.PR: np.inf}


def judge_gross(did: Kinematics, site: str) -> Truth:
    body, trunk = did.body, did.motion.trunk
    centres_m, radii_m = hand.flesh(body, did.hand_m)
    centres_m = trunk.to_unmoved_head_m(centres_m)
    gaps_m = body.head_gap_m(centres_m) - radii_m
    to_sites_m = (lengths(centres_m[:, :, None] - body.head_sites_m) - radii_m[:, None]).min(axis=1)
    to_target_m = to_sites_m[:, HEAD_SITES.index(site)]
    touching = gaps_m.min(axis=1) < _TOUCH_M
    on_target = touching & (to_target_m < _ON_SITE_M[site])
    if site != "mouth":  # a hand over the mouth covers the chin as well
        on_target &= to_sites_m.argmin(axis=1) == HEAD_SITES.index(site)
    # A hand that only brushes past has not arrived.
    still = on_target & (did.speed_m_s < _RESTING_M_S)
    resting = first(np.convolve(still, np.ones(_RESTING_FRAMES), "valid") >= _RESTING_FRAMES)

    spans: list[Span] = []
    answers = Answers(reached_target=False, other_hand_helped=bool(did.other_hand_on_arm.sum() >= 5))
    helped = answers.other_hand_helped
    if did.onset is not None and resting is None:
        landed = first(touching & (did.speed_m_s < _RESTING_M_S))
        end = (
            end_of_approach(to_target_m, did.onset, did.frames)
            if landed is None
            else first(~touching, landed)
        )
        spans = [Span(Phase.MTR, did.onset, end or did.frames, False)]
        touched = None if landed is None else HEAD_SITES[to_sites_m[landed].argmin()]
        answers = Answers(reached_target=False, other_hand_helped=helped, touched=touched)
    elif did.onset is not None and resting is not None:
        arrival = int(np.flatnonzero(~on_target[:resting])[-1]) + 1
        leaving = first(~on_target, resting) or did.frames
        spans = [Span(Phase.MTR, did.onset, arrival, True), Span(Phase.PR, arrival, leaving, True)]
        middle = (resting + leaving) // 2
        inward = unit(trunk.head_points_m(body.head_centre_m[None])[middle, 0] - did.hand_m[middle, 9])
        palm = bool(dot(did.palm_direction[middle], inward) > 0.3)
        answers = Answers(reached_target=True, other_hand_helped=helped, touched=site, palm_touched=palm)

    best = {span.phase: span for span in spans}
    impaired = {span.phase: _elements(did, span, site, answers) for span in spans}
    start, end = (spans[0].start, spans[-1].end) if spans else (0, did.frames)
    measures = did.summary(start, end) | {"closest_to_target_m": float(to_target_m.min())}
    score, reasons = 0, ("no-movement",)
    if spans:
        measures["onset_s"] = start / RATE_HZ
        score, reasons = 1, ("target-not-reached",)
    faults: dict[str, bool] = {}
    if answers.reached_target:
        measures["time_s"] = spans[0].duration_s
        faults = {
            "slow": measures["time_s"] >= truth.TIME_LIMIT_S,
            "trunk": measures["trunk_travel_m"] >= truth.TRUNK_TRAVEL_M,
            "shoulder-hike": measures["shoulder_hike_m"] > _hike_limit_m(site),
            "abduction": site == "mouth" and measures["abduction_deg"] > _MOUTH_ABDUCTION_DEG,
            "head-bend": impaired[Phase.PR]["FPO"],
            "back-of-hand": not answers.palm_touched,
            "other-hand": helped,
        }
        score = 2 if any(faults.values()) else 3
    return Truth(
        score=score,
        reasons=truth.named(faults) if faults else reasons,
        spans=tuple(spans),
        best_spans=best,
        labels=truth.label_frames(spans, did.frames),
        phase_scores=truth.score_phases(best, impaired, _SLOW_S),
        time_limit_s=truth.TIME_LIMIT_S,
        slow_s=_SLOW_S,
        impaired=impaired,
        measures=measures,
        phase_measures={span.phase: did.summary(span.start, span.end) for span in spans},
        answers=answers,
    )


def _hike_limit_m(site: str) -> float:
    return truth.HIKE_M if site == "mouth" else truth.OVERHEAD_HIKE_M


def _elements(did: Kinematics, span: Span, site: str, answers: Answers) -> dict[str, bool]:
    leans = bool(did.trunk_travel_m[span.frames].max() > truth.TRUNK_TRAVEL_M)
    if span.phase is Phase.PR:
        bends = bool(did.head_bend_deg[span.frames].max() > _HEAD_BEND_DEG)
        return {"FPO": bends, "TS": leans, "FPS": not answers.palm_touched}
    abducts = site == "mouth" and did.abduction_deg[span.frames].max() > _MOUTH_ABDUCTION_DEG
    return {
        "SEAFR": bool(abducts or did.hike_m[span.frames].max() > _hike_limit_m(site)),
        "SAT": did.movement_units(span.start, span.end) >= truth.ROUGH_UNITS,
        "TS": leans,
    }
