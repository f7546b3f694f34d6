"""Renders a handful of virtual patients and evaluates them, as the full benchmark does."""

import json

import pytest

from aratlive.study.evaluation.comparison import compare
from aratlive.study.evaluation.conditions import Condition
from aratlive.study.evaluation.report import truth_section
from aratlive.study.evaluation.summary import percentage
from aratlive.v1 import assessment_pb2 as pb
from tests.support import needs_egl, run_cli


def test_wilsons_interval():
    figure = percentage([True] * 9 + [False])
    assert (figure.value, figure.low, figure.high) == pytest.approx((90, 59.6, 98.2), abs=0.1)


def compared(folder, item, true_score, assessment):
    answers = {"lifted": True, "finger": "", "reached_target": True, "correct_grasp": True, "spilled": True}
    truth = {"item": item, "side": "right", "score": true_score, "reasons": [], "answers": answers}
    folder.mkdir()
    (folder / "truth.json").write_text(json.dumps(truth))
    return compare(folder, Condition.AS_RENDERED.value, [pb.AssessResponse(assessment=assessment)])


def waiting_for(topic):
    return pb.Assessment(
        reasons=[pb.Explanation(code=pb.REASON_NEEDS_ANSWER)],
        questions=[pb.Question(topic=topic, score_if_yes=3, score_if_no=2)],
    )


def test_a_trial_that_waits_for_an_answer_counts_only_in_the_aided_figure(tmp_path):
    three = pb.Assessment(task=pb.Estimate(score=3))
    comparisons = [
        compared(tmp_path / "right", "ball", 3, three),
        compared(tmp_path / "wrong", "ball", 2, three),
        compared(tmp_path / "routine-question", "pour", 2, waiting_for(pb.TOPIC_SPILL)),
        compared(tmp_path / "other-question", "ball", 3, waiting_for(pb.TOPIC_GRASP)),
    ]
    assert [c.score for c in comparisons] == [3, 3, None, None]
    assert [c.score_if_answered for c in comparisons] == [None, None, 2, None]
    lines = truth_section(comparisons, tmp_path)
    assert "| all | 50.0 (15.0 to 85.0), n=4 | 50.0 (9.5 to 90.5), n=2 | - |" in lines
    assert "Deferrals, by first reason: NEEDS_ANSWER: 2." in lines
    (aided,) = [line for line in lines if "75.0 (" in line]
    assert aided.startswith("**Aided")
    assert "75.0 (30.1 to 95.4), n=4" in aided and "66.7 (20.8 to 93.9), n=3" in aided


@needs_egl
def test_a_trial_of_each_subscale_is_rendered_and_scored(server, tmp_path):
    cases = {
        "pour": "normal",
        "tube-2.25cm": "give-up",
        "marble-index": "trunk-lean",
        "hand-on-head": "stop-short",
        "ball": "empty-hand",
    }
    trials = tmp_path / "trials"
    trials.mkdir()
    for item, behaviour in cases.items():
        made = run_cli(
            "simulate",
            tmp_path / item,
            "--trials",
            1,
            "--item",
            item,
            "--behaviour",
            behaviour,
            "--seed",
            7000,
        )
        assert made.returncode == 0, made.stderr
        next((tmp_path / item).glob("*/")).rename(trials / item)
    result = run_cli("evaluate", trials, "--out", tmp_path / "report", "--faulty", 1, "--server", server)
    assert result.returncode == 0, result.stderr
    rows = [json.loads(line) for line in (tmp_path / "report/trials.jsonl").read_text().splitlines()]
    assert len(rows) == 7
    assert all(row["score"] in (row["true_score"], None) for row in rows)
    assert all(row["score_if_answered"] in (row["true_score"], None) for row in rows)
    assert sum(row["score"] is not None or row["score_if_answered"] is not None for row in rows[:5]) >= 4
    reported = percentage([row["score"] is not None for row in rows[:5]])
    assert f"| all | {reported} |" in (tmp_path / "report/report.md").read_text()
    assert "| one view covered |" in (tmp_path / "report/report.md").read_text()
    assert (tmp_path / "report/plots.png").stat().st_size > 10_000


def test_simulate_does_not_write_over_a_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "is not empty" in run_cli("simulate", tmp_path).stderr
