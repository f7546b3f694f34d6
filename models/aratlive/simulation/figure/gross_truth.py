"""Judges a trial of a gross item, from where the hand went."""

from dataclasses import replace

import numpy as np

from aratlive.models.arrays import lengths, unit
from aratlive.models.protocol.vocabulary import Phase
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
    is_resting = np.convolve(still, np.ones(_RESTING_FRAMES), "valid") >= _RESTING_FRAMES

    spans: list[Span] = []
    best: dict[Phase, Span] = {}
    helped = bool(did.other_hand_on_arm.sum() >= 5)
    answers = Answers(reached_target=False, other_hand_helped=helped)
    for onset, end in did.outings:
        if (resting := first(is_resting, onset, end)) is None:
            landed = first(touching & (did.speed_m_s < _RESTING_M_S), onset, end)
            turn = end_of_approach(to_target_m, onset, end) if landed is None else first(~touching, landed)
            spans.append(Span(Phase.MTR, onset, turn or end, False))
            if not answers.reached_target:
                best = {Phase.MTR: spans[-1]}
                answers = replace(
                    answers, touched=None if landed is None else HEAD_SITES[to_sites_m[landed].argmin()]
                )
            continue
        arrival = int(np.flatnonzero(~on_target[:resting])[-1]) + 1
        leaving = first(~on_target, resting) or did.frames
        spans += [Span(Phase.MTR, onset, arrival, True), Span(Phase.PR, arrival, leaving, True)]
        best = {span.phase: span for span in spans[-2:]}
        middle = (resting + leaving) // 2
        inward = unit(trunk.head_points_m(body.head_centre_m[None])[middle, 0] - did.hand_m[middle, 9])
        palm = bool(dot(did.palm_direction[middle], inward) > 0.3)
        answers = replace(answers, reached_target=True, touched=site, palm_touched=palm)

    impaired = {span.phase: _elements(did, span, site, answers) for span in best.values()}
    start, end = (best[Phase.MTR].start, best[max(best)].end) if best else (0, did.frames)
    measures = did.summary(start, end) | {"closest_to_target_m": float(to_target_m.min())}
    product = {
        phase.name: did.product_measures(span.start, span.end) | {"movement_time": span.duration_s}
        for phase, span in best.items()
    }
    score, reasons = 0, ("no-movement",)
    if spans:
        measures["onset_s"] = start / RATE_HZ
        score, reasons = 1, ("target-not-reached",)
    faults: dict[str, bool] = {}
    if answers.reached_target:
        measures["time_s"] = best[Phase.MTR].duration_s
        product["all"] = product["MTR"]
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
        phase_scores=truth.score_phases(best, impaired, (Phase.MTR, Phase.PR)),
        time_limit_s=truth.TIME_LIMIT_S,
        impaired=impaired,
        measures=measures,
        phase_measures={span.phase: did.summary(span.start, span.end) for span in best.values()},
        product_measures=product,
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
