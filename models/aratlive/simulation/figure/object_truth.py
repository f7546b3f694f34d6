"""Judges a trial of an item that has an object, from what the figure and the object did."""

import numpy as np

from aratlive.models.arrays import Floats, Mask, lengths
from aratlive.models.protocol.vocabulary import Phase, Side
from aratlive.simulation.figure import hand, truth
from aratlive.simulation.figure.animation import ThingMotion
from aratlive.simulation.figure.kit import Layout, Thing
from aratlive.simulation.figure.measures import Kinematics, end_of_approach, first
from aratlive.simulation.figure.rotations import X, Y, Z, angle_deg
from aratlive.simulation.figure.timeline import RATE_HZ
from aratlive.simulation.figure.truth import Answers, Span, Truth

_AT_OBJECT_M, _CLEAR_M = 0.03, 0.06
_LIFT_OFF_M, _LIFTED_M = 0.005, 0.02
_AT_TARGET_M, _ABOVE_TARGET_M = 0.025, 0.08
_TOUCH_M = 0.007
_FALL_M = 0.025
_POURING_DEG = 80.0
_POUR_LIMIT_S = {Side.RIGHT: 7.8, Side.LEFT: 7.9}


def water(layout: Layout, moved: ThingMotion) -> tuple[Floats, Mask, Mask]:
    """The glass's lowest lip, the frames when water leaves it, and those when it misses the other glass."""
    assert layout.thing is not None
    up, half_m = moved.rotation[..., Z], layout.thing.half_m
    downhill = up * up[:, Z:] - np.eye(3)[Z]
    lip_m = (
        moved.centre_m + half_m[Z] * up + half_m[X] * downhill / np.maximum(lengths(downhill), 1e-6)[:, None]
    )
    flowing = angle_deg(up, np.eye(3)[Z]) > _POURING_DEG
    return lip_m, flowing, flowing & (lengths((lip_m - layout.target_m)[:, :2]) > half_m[X])


class ObjectJudge:
    def __init__(self, did: Kinematics, side: Side) -> None:
        layout, moved = did.motion.layout, did.motion.thing
        assert layout.thing is not None and moved is not None
        self._did, self._side, self._moved = did, side, moved
        self._thing: Thing = layout.thing
        self._pours = self._thing.kind == "glass"
        self._distance_m = lengths(did.motion.grip_m - moved.centre_m)
        self._tilt_deg = angle_deg(moved.rotation[..., Z], np.eye(3)[Z])
        offset_m = moved.centre_m - (layout.start_m if self._pours else layout.target_m)
        over = lengths(offset_m[:, :2]) < _AT_TARGET_M
        # An object that is dropped onto its place from just above has arrived too.
        letting_go = moved.held & ~np.append(moved.held[3:], [True] * 3)
        highest_m = np.where(letting_go, _ABOVE_TARGET_M, _AT_TARGET_M)
        self._at_target = over & (offset_m[:, Z] > -_AT_TARGET_M) & (offset_m[:, Z] < highest_m)
        self._spilled = False
        if self._pours:
            _, flowing, missing = water(layout, moved)
            self._at_target &= np.logical_or.accumulate(flowing)
            self._spilled = bool(missing.sum() >= 3)

    def judge(self) -> Truth:
        did = self._did
        by_outing = [self._attempts(*outing) for outing in did.outings]
        attempts = [attempt for outing in by_outing for attempt in outing]
        spans = [span for attempt in attempts for span in attempt]
        # Of attempts that got equally far, the last counts.
        furthest = max(
            reversed(attempts), key=lambda attempt: (len(attempt), attempt[-1].finished), default=[]
        )
        best = {span.phase: span for span in furthest}
        outing = next((outing for outing in by_outing if furthest in outing), [])
        answers = self._answers(best, outing)
        impaired = {phase: self._elements(span, best, answers) for phase, span in best.items()}
        start, end = (outing[0][0].start, outing[-1][-1].end) if outing else (0, did.frames)
        measures = did.summary(start, end)
        measures["lift_m"] = float((self._moved.centre_m[:, Z] - self._moved.centre_m[0, Z]).max())
        product = {phase.name: did.product_measures(span.start, span.end) for phase, span in best.items()}
        for phase, span in best.items():
            product[phase.name]["movement_time"] = span.duration_s
        if spans:
            measures["onset_s"] = start / RATE_HZ
        if Phase.PR in best:
            product["all"] = did.product_measures(start, self._release(best[Phase.PR].start))
            product["all"]["movement_time"] = (self._release(best[Phase.PR].start) - start) / RATE_HZ
            journey_m = self._moved.centre_m - self._moved.centre_m[0]
            product["all"]["object_rise"] = float(journey_m[-1, Z])
            product["all"]["object_travel"] = float(
                (-journey_m[:, X] if self._pours else journey_m[:, Y]).max()
            )
            product["all"]["object_tilt"] = float(self._tilt_deg.max())
            product["PR"]["object_fall"] = self._fall_m(best[Phase.PR].start)
            measures["time_s"] = product["all"]["movement_time"]
            measures["elbow_flexion_at_target_deg"] = float(
                did.elbow_flexion_deg[best[Phase.PR].frames].min()
            )
        score, reasons = self._score(measures, answers, impaired)
        return Truth(
            score=score,
            reasons=reasons,
            spans=tuple(spans),
            best_spans=best,
            labels=truth.label_frames(spans, did.frames),
            phase_scores=truth.score_phases(best, impaired, (Phase.IP, Phase.T, Phase.MTR, Phase.PR)),
            time_limit_s=_POUR_LIMIT_S[self._side] if self._pours else truth.TIME_LIMIT_S,
            impaired=impaired,
            measures=measures,
            phase_measures={phase: did.summary(span.start, span.end) for phase, span in best.items()},
            product_measures=product,
            answers=answers,
        )

    def _release(self, after: int) -> int:
        return first(~self._moved.held, after) or self._did.frames

    def _attempts(self, start: int, end: int) -> list[list[Span]]:
        """Those of one outing. After a drop, the hand may go straight back to the object."""
        attempts = []
        while True:
            attempts.append(self._attempt(start, end))
            last = attempts[-1][-1]
            let_go = self._release(last.start)
            if last.phase is not Phase.MTR or not self._moved.held[let_go:end].any():
                return attempts
            start = max(let_go, last.end)

    def _attempt(self, start: int, frames: int) -> list[Span]:
        height_m = self._moved.centre_m[:, Z]
        # An object in mid-fall is still near the hand that dropped it.
        falling = ~self._moved.held & (np.diff(height_m, prepend=height_m[0]) < 0)
        arrival = first((self._distance_m < _AT_OBJECT_M) & ~falling, start + 1, frames)
        if arrival is None:
            return [Span(Phase.IP, start, end_of_approach(self._distance_m, start, frames), False)]
        spans = [Span(Phase.IP, start, arrival, True)]
        lift_off = first(self._moved.held & (height_m > height_m[arrival] + _LIFT_OFF_M), arrival + 1, frames)
        if lift_off is None:
            left = first(self._distance_m > _AT_OBJECT_M + 0.005, arrival + 1, frames) or frames
            return [*spans, Span(Phase.T, arrival, left, False)]
        spans.append(Span(Phase.T, arrival, lift_off, True))
        release = self._release(lift_off)
        there = first(self._at_target, lift_off + 1, release)
        if there is None:
            # Once the object starts down again, the patient is on the way back.
            highest = end_of_approach(-height_m, lift_off, release)
            return [*spans, Span(Phase.MTR, lift_off, highest, False)]
        clear = first(self._distance_m > _CLEAR_M, release)
        return [
            *spans,
            Span(Phase.MTR, lift_off, there, True),
            Span(Phase.PR, there, clear or frames, clear is not None),
        ]

    def _answers(self, best: dict[Phase, Span], attempts: list[list[Span]]) -> Answers:
        moved, thing = self._moved, self._thing
        helped = bool((self._did.other_hand_on_arm & moved.held).sum() >= 5)
        spilled = self._spilled if self._pours else None
        if Phase.MTR not in best:
            return Answers(False, False, False, dropped=False, spilled=spilled, other_hand_helped=helped)
        lift_off = best[Phase.MTR].start
        gaps_m = thing.gap_m(
            (self._did.skin_m[lift_off] - moved.centre_m[lift_off]) @ moved.rotation[lift_off]
        )
        pads_m, sides_m = gaps_m[: hand.SIDES], gaps_m[hand.SIDES : hand.PALM_CENTRE]
        finger = 1 + int(np.minimum(pads_m, sides_m)[1:].argmin())
        thumb = bool(pads_m[hand.THUMB] < _TOUCH_M)
        pads = thumb and bool(pads_m[1:].min() < _TOUCH_M)
        correct = thumb and bool(sides_m[hand.INDEX] < _TOUCH_M) if thing.kind == "stone" else pads
        carries = [span for attempt in attempts for span in attempt if span.phase is Phase.MTR]
        return Answers(
            lifted=bool((moved.centre_m[moved.held, Z] > moved.centre_m[0, Z] + _LIFTED_M).any()),
            reached_target=Phase.PR in best,
            placed=Phase.PR in best and not moved.held[-1],
            finger=hand.DIGITS[finger] if thumb else None,
            pads_used=pads,
            correct_grasp=correct and (not thing.is_pinched or finger == thing.finger),
            dropped=any(self._falls(span.start) for span in carries if not span.finished),
            spilled=spilled,
            other_hand_helped=helped,
            therapist_helped=bool((self._did.is_supported & moved.held).sum() >= 5),
        )

    def _fall_m(self, held_at: int) -> float:
        """How far the object falls when it is next let go."""
        release = self._release(held_at)
        heights_m = self._moved.centre_m[release - 1 : release + 8, Z]
        return float(heights_m[0] - heights_m.min())

    def _falls(self, held_at: int) -> bool:
        return self._fall_m(held_at) > _FALL_M

    def _elements(self, span: Span, best: dict[Phase, Span], answers: Answers) -> dict[str, bool]:
        did, frames, last = self._did, span.frames, span.frames.stop - 1
        leans = bool(did.trunk_travel_m[frames].max() > truth.TRUNK_TRAVEL_M)
        least_roll_deg = 40 if self._thing.is_tall else -15
        aperture_m = did.aperture_m(
            hand.DIGITS.index(answers.finger) if answers.finger else self._thing.finger
        )
        if span.phase is Phase.IP:
            extension_deg = did.elbow_flexion_deg[span.start] - did.elbow_flexion_deg[last]
            return {
                "SEAFR": bool(
                    did.hike_m[frames].max() > truth.HIKE_M
                    or did.abduction_deg[frames].max() > truth.ABDUCTION_DEG
                ),
                "TS": leans,
                "ROME": bool(did.shoulders_shift_m[last, Y] > 0.08 and extension_deg < 0),
                "FPS": span.finished and bool(did.palm_roll_deg[last] < least_roll_deg),
            }
        if span.phase is Phase.T:
            peak_m = aperture_m[max(span.start - 3, 0) : last + 1].max()
            closed_m = aperture_m[last] if span.finished else aperture_m[frames].min()
            return {
                "WPAT": bool(did.wrist_flexion_deg[last] > 40),
                "HA": bool(peak_m - closed_m < 0.01),
                "DP": not answers.correct_grasp,
                "SA": did.movement_units(best[Phase.IP].start, span.end) >= truth.ROUGH_UNITS,
            }
        if span.phase is Phase.MTR:
            pronated = did.palm_roll_deg[frames].mean() < least_roll_deg and not self._pours
            tipped = self._tilt_deg[frames].max() > 35 and not (self._pours or self._thing.is_sphere)
            return {
                "SAT": did.movement_units(span.start, span.end)
                >= truth.ROUGH_UNITS * (2 if self._pours else 1),
                "FPS": bool(pronated),
                "TS": leans,
                "DPO": bool(
                    tipped or not answers.correct_grasp or (not span.finished and self._falls(span.start))
                ),
            }
        release = self._release(span.start)
        return {
            "FPO": not answers.placed or self._falls(span.start),
            "DMR": not answers.placed or bool(aperture_m[frames].max() - aperture_m[span.start] < 0.008),
            "TS": leans,
            "FPS": bool(did.palm_roll_deg[release - 1] < least_roll_deg),
        }

    def _score(
        self, measures: dict[str, float], answers: Answers, impaired: dict[Phase, dict[str, bool]]
    ) -> tuple[int, tuple[str, ...]]:
        if not answers.lifted:
            return 0, ("not-lifted" if self._did.outings else "no-movement",)
        if self._thing.is_pinched and answers.finger != hand.DIGITS[self._thing.finger]:
            return 0, ("wrong-fingers",)
        if not answers.reached_target:
            return 1, ("target-not-reached",)
        limit_s = _POUR_LIMIT_S[self._side] if self._pours else truth.TIME_LIMIT_S
        faults = {
            "slow": measures["time_s"] >= limit_s,
            "trunk": measures["trunk_travel_m"] >= truth.TRUNK_TRAVEL_M,
            "shoulder-hike": measures["shoulder_hike_m"] > truth.HIKE_M,
            "abduction": measures["abduction_deg"] > truth.ABDUCTION_DEG + 15 * self._pours,
            "elbow": not self._pours and measures["elbow_flexion_at_target_deg"] > 100,
            "wrong-grasp": not answers.correct_grasp,
            "release": impaired[Phase.PR]["FPO"],
            "other-hand": answers.other_hand_helped,
            "therapist-helps": answers.therapist_helped,
            "spill": self._spilled,
        }
        return (2 if any(faults.values()) else 3), truth.named(faults)
