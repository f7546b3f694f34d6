"""Renders a handful of virtual patients and evaluates them, as the full benchmark does."""

import json

import pytest

from aratlive.edge_client.evaluation.summary import percentage
from tests.support import needs_egl, run_cli


def test_wilsons_interval():
    figure = percentage([True] * 9 + [False])
    assert (figure.value, figure.low, figure.high) == pytest.approx((90, 59.6, 98.2), abs=0.1)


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
    assert sum(row["score"] is not None for row in rows[:5]) >= 4
    assert "| one view covered |" in (tmp_path / "report/report.md").read_text()
    assert (tmp_path / "report/plots.png").stat().st_size > 10_000


def test_simulate_does_not_write_over_a_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "is not empty" in run_cli("simulate", tmp_path).stderr
