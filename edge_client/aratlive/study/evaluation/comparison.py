"""One assessment beside its trial's truth."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aratlive.models.arrays import Floats, lengths
from aratlive.models.errors import InputError
from aratlive.models.phases.metrics import edit_score
from aratlive.models.protocol.items import Item, find_item
from aratlive.models.protocol.topics import Topic
from aratlive.models.state.kinematics import angle_deg
from aratlive.v1 import assessment_pb2 as pb


def always_asks(item: Item) -> bool:
    """No camera shows a bearing, or a spill."""
    return item.object_is_unseeable or Topic.SPILL in item.questions


@dataclass(frozen=True)
class Comparison:
    trial: str
    condition: str
    item: str
    subscale: str
    skin_tone: float | None
    bystander: bool
    true_score: int
    score: int | None  # unaided: None if deferred, even for an answer
    score_if_answered: int | None  # by the truth, for a pouring or bearing trial that waits only for answers
    reasons: list[str]
    true_reasons: list[str]
    phases_right: list[bool]  # one for each phase that was given a score
    phase_count: int
    boundary_errors_ms: list[float]
    edit_score: float | None
    errors: dict[str, float]  # the median over the frames in which the joints were seen
    within_two_sigmas: dict[str, list[bool]]  # by measure: of the whole attempt, and of each phase


def read_truth(folder: Path) -> dict[str, Any]:
    try:
        truth: dict[str, Any] = json.loads((folder / "truth.json").read_bytes())
        find_item(truth["item"])
        if truth["side"] not in ("left", "right") or truth["score"] not in range(4):
            raise ValueError("it needs a side of left or right, and a score from 0 to 3")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read the truth in {folder}: {error}") from error
    return truth


def compare(folder: Path, condition: str, events: Iterable[pb.AssessResponse]) -> Comparison:
    truth, latest = read_truth(folder), {}
    for event in events:
        if event.HasField("phase_scored"):
            latest[event.phase_scored.phase, event.phase_scored.occurrence] = event.phase_scored
    assessment, item = event.assessment, find_item(truth["item"])
    reasons = [pb.Reason.Name(reason.code).removeprefix("REASON_") for reason in assessment.reasons]
    score = assessment.task.score if assessment.task.HasField("score") else None
    score_if_answered = None
    if "NEEDS_ANSWER" in reasons and always_asks(item) and "answers" in truth:
        answers = _true_answers(truth)
        score_if_answered = min(
            q.score_if_yes if answers[q.topic] else q.score_if_no for q in assessment.questions
        )
    phases = {_name(phase): phase for phase in assessment.phases}
    # What a client following the stream was told, including any phase that was later withdrawn.
    streamed = [_name(phase) for phase in sorted(latest.values(), key=lambda phase: phase.start_s)]
    true_phase_scores = truth.get("phase_scores", {})
    return Comparison(
        trial=folder.name,
        condition=condition,
        item=item.name,
        subscale=item.subscale,
        skin_tone=truth.get("look", {}).get("skin_tone"),
        bystander=truth.get("look", {}).get("therapist", False),
        true_score=truth["score"],
        score=score,
        score_if_answered=score_if_answered,
        reasons=reasons,
        true_reasons=truth.get("reasons", []),
        phases_right=[
            phases[name].estimate.score == true_score
            for name, true_score in true_phase_scores.items()
            if name in phases and phases[name].estimate.HasField("score")
        ],
        phase_count=len(true_phase_scores),
        boundary_errors_ms=[
            round(1000 * abs(found_s - true_s))
            for name, span_s in truth.get("phases_s", {}).items()
            if name in phases and phases[name].occurrence
            for found_s, true_s in zip((phases[name].start_s, phases[name].end_s), span_s, strict=True)
        ],
        edit_score=edit_score(streamed, [span["phase"] for span in truth["spans"]])
        if "spans" in truth
        else None,
        errors={name: round(error, 1) for name, error in _errors(folder, truth, assessment).items()},
        within_two_sigmas=_within_two_sigmas(truth, assessment),
    )


def _name(phase: pb.PhaseScore) -> str:
    return pb.Phase.Name(phase.phase).removeprefix("PHASE_")


def _within_two_sigmas(truth: dict[str, Any], assessment: pb.Assessment) -> dict[str, list[bool]]:
    """Gives nothing where the result and the truth describe different ones of several tries."""
    found: dict[str, list[bool]] = {}
    spans_s = [(phase.start_s, phase.end_s) for phase in assessment.phases if phase.occurrence]
    true_spans_s = list(truth.get("phases_s", {}).values())
    if (
        not (spans_s and true_spans_s)
        or spans_s[0][0] > true_spans_s[-1][1]
        or true_spans_s[0][0] > spans_s[-1][1]
    ):
        return found
    for measure in assessment.measures:
        span = pb.Phase.Name(measure.phase).removeprefix("PHASE_") if measure.HasField("phase") else "all"
        true = truth.get("product_measures", {}).get(span, {}).get(measure.name)
        if true is not None:
            found.setdefault(measure.name, []).append(abs(measure.value - true) <= 2 * measure.sigma)
    return found


def _true_answers(truth: dict[str, Any]) -> dict[int, bool]:
    answers, faults = truth["answers"], truth["reasons"]
    return {
        pb.TOPIC_BEGUN: bool(answers["lifted"]),
        pb.TOPIC_FINGER: answers["finger"] == truth["item"].rpartition("-")[2],
        pb.TOPIC_TARGET: bool(answers["reached_target"]),
        pb.TOPIC_RELEASE: "release" not in faults,
        pb.TOPIC_GRASP: bool(answers["correct_grasp"]),
        pb.TOPIC_OBJECT: True,
        pb.TOPIC_TIME: "slow" not in faults,
        pb.TOPIC_SPILL: not answers["spilled"],
        pb.TOPIC_POSTURE: not {
            "trunk",
            "shoulder-hike",
            "abduction",
            "elbow",
            "other-hand",
            "therapist-helps",
        }
        & set(faults),
    }


def _errors(folder: Path, truth: dict[str, Any], assessment: pb.Assessment) -> dict[str, float]:
    errors = {}
    whole = {measure.name: measure.value for measure in assessment.measures if not measure.HasField("phase")}
    if "trunk_displacement" in whole and "measures" in truth:
        errors["trunk_mm"] = 1000 * abs(whole["trunk_displacement"] - truth["measures"]["trunk_travel_m"])
    tracks = {joint.name: joint for joint in assessment.trajectories.joints}
    if not tracks or not (folder / "truth.npz").exists():
        return errors
    axes, origin_m = (
        np.reshape(assessment.trajectories.axes, (3, 3)),
        np.array(assessment.trajectories.origin_m),
    )
    seen = np.flatnonzero(
        np.all([np.equal(tracks[name].origins, pb.ORIGIN_SEEN) for name in ("wrist", "elbow")], axis=0)
    )
    if not len(seen):
        return errors

    def found_m(name: str) -> Floats:
        track = tracks[name]
        return np.asarray(
            np.transpose([track.forward_m, track.outward_m, track.up_m])[seen] @ axes + origin_m
        )

    with np.load(folder / "truth.npz") as arrays:
        (shoulder_m, elbow_m, wrist_m), hand_m = arrays["arm"][seen].swapaxes(0, 1), arrays["hand"][seen]
    flexion_deg = angle_deg(found_m("elbow") - found_m("shoulder"), found_m("wrist") - found_m("elbow"))
    aperture_m = lengths(found_m("thumb_tip") - found_m("index_tip"))
    return errors | {
        "wrist_mm": 1000 * float(np.median(lengths(found_m("wrist") - wrist_m))),
        "elbow_deg": float(
            np.median(np.abs(flexion_deg - angle_deg(elbow_m - shoulder_m, wrist_m - elbow_m)))
        ),
        "aperture_mm": 1000 * float(np.median(np.abs(aperture_m - lengths(hand_m[:, 4] - hand_m[:, 8])))),
    }
