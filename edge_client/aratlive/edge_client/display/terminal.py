"""A trial's progress and result in a terminal, or its events as JSON Lines."""

import json
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aratlive.edge_client.messages import as_json
from aratlive.v1 import assessment_pb2 as pb

PHASE_TITLES = {
    pb.PHASE_IP: "IP  reach",
    pb.PHASE_T: "T   grasp",
    pb.PHASE_MTR: "MTR transport",
    pb.PHASE_PR: "PR  release or touch",
}
_HEADLINE_MEASURES = (
    "movement_time",
    "object_rise",
    "object_travel",
    "target_gap",
    "trunk_displacement",
    "peak_hand_speed",
)


def print_json_lines(events: Iterable[pb.AssessResponse]) -> None:
    for event in events:
        print(json.dumps(as_json(event)), flush=True)


def show_trial(events: Iterable[pb.AssessResponse]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    doing = "at rest"
    with console.status("Waiting for frames") as status:
        for event in events:
            match event.WhichOneof("event"):
                case "ack":
                    status.update(Text(f"{event.ack.time_s:5.1f} s  {doing}"))
                case "phase_started":
                    doing = PHASE_TITLES[event.phase_started.phase]
                case "phase_scored":
                    phase = event.phase_scored
                    doing = "" if doing == PHASE_TITLES[phase.phase] else doing
                    console.print(
                        f"{phase.end_s:5.1f} s  {PHASE_TITLES[phase.phase]:21} "
                        f"score {score_text(phase.estimate)}  entropy {phase.estimate.entropy:.2f}"
                        + ("  (revised)" if phase.revision else "")
                    )
                case "completed":
                    doing = "time is up" if event.completed.timed_out else "task completed"
                case "assessment":
                    status.stop()
                    _show_assessment(console, event.assessment)


def score_text(estimate: pb.Estimate) -> str:
    return str(estimate.score) if estimate.HasField("score") else "-"


def headline(assessment: pb.Assessment) -> str:
    return f"Score {assessment.task.score}" if assessment.task.HasField("score") else "Deferred: no score"


def _show_assessment(console: Console, assessment: pb.Assessment) -> None:
    side = pb.Side.Name(assessment.side).removeprefix("SIDE_").lower()
    colour = "green" if assessment.status == pb.STATUS_REPORTED else "yellow"
    console.print(f"\n{headline(assessment)}  ({assessment.item}, {side} arm)", style=f"bold {colour}")
    for reason in assessment.reasons:
        console.print(f"  {reason.text}")
    table = Table("", "Seconds", "Score", "P(0) P(1) P(2) P(3)", "Entropy", box=box.SIMPLE)
    rows = [("Task", "", assessment.task)] + [
        (PHASE_TITLES[p.phase], f"{p.start_s:.2f}-{p.end_s:.2f}" if p.occurrence else "not seen", p.estimate)
        for p in assessment.phases
    ]
    for title, span, estimate in rows:
        probabilities = " ".join(f"{probability:.2f}" for probability in estimate.probabilities)
        table.add_row(title, span, score_text(estimate), probabilities, f"{estimate.entropy:.2f}")
    console.print(table)
    for measure in (
        m for m in assessment.measures if m.name in _HEADLINE_MEASURES and not m.HasField("phase")
    ):
        name = measure.name.replace("_", " ").capitalize()
        console.print(f"  {name:20} {measure.value:.2f} +/- {measure.sigma:.2f} {measure.unit}")
    if len(assessment.plausible_scores) < len(assessment.task.probabilities):
        console.print(f"  {'Plausible scores':20} {', '.join(map(str, assessment.plausible_scores))}")
    asked = {question.text for question in assessment.questions}
    for focus in (focus for focus in assessment.look_at if focus.text not in asked):
        console.print(f"Look at {focus.start_s:.1f}-{focus.end_s:.1f} s. {focus.text}")
    for question in assessment.questions:
        console.print(f"Confirm: {question.text} Yes: {question.score_if_yes}. No: {question.score_if_no}.")
    source = assessment.provenance
    rule = "per-item norms" if assessment.time_rule == pb.TIME_RULE_NORMS else "the 5 s rule"
    console.print(
        f"\nA proposal for a clinician to confirm. Time for a 3: {assessment.time_limit_s:g} s ({rule}).\n"
        f"Trained on: {source.trained_on}\nChecked on: {source.checked_on}"
        + (f"\nStored as trial {assessment.trial_id}." if assessment.trial_id else ""),
        style="dim",
    )
