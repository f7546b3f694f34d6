"""The part of a report that needs a simulation's truth, as Markdown with plots."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure as Plot

from aratlive.study.evaluation.comparison import Comparison
from aratlive.study.evaluation.summary import (
    ERRORS,
    answered_figures,
    coverage_figures,
    main_trials,
    other_figures,
    score_figures,
)


def truth_section(comparisons: Sequence[Comparison], folder: Path) -> list[str]:
    scores, main = score_figures(comparisons), main_trials(comparisons)
    deferrals = Counter(c.reasons[0] for c in main if c.score is None)
    misses = Counter(
        f"{c.true_score} ({', '.join(c.true_reasons) or 'normal'}) as {c.score}"
        for c in main
        if c.score not in (None, c.true_score)
    )
    lines = [
        f"{len(main)} rendered trials. These are virtual patients: the figures say nothing about real ones.",
        "",
        "Brackets hold 95% intervals. The tables and plots are unaided: a trial that waits for an answer "
        "counts as deferred.",
        "",
        "| Trials | Reported, % | Reported scores right, % | Phase scores right, % |",
        "| --- | --- | --- | --- |",
        *(
            f"| {name} | {' | '.join(str(figure or '-') for figure in row.values())} |"
            for name, row in scores.items()
        ),
        "",
        "| Figure | Value |",
        "| --- | --- |",
        *(f"| {name} | {figure} |" for name, figure in other_figures(comparisons).items() if figure),
        "",
        "| Measure | Errors within two sigmas, % |",
        "| --- | --- |",
        *(f"| {name} | {figure} |" for name, figure in coverage_figures(comparisons).items()),
        "",
        "![Scores by group, true against given scores, and errors](plots.png)",
        "",
        f"Deferrals, by first reason: {_counts(deferrals)}.",
        "",
        f"Wrong scores: {_counts(misses)}.",
        "",
        _answered_line(comparisons),
    ]
    _plot(comparisons).savefig(folder / "plots.png", dpi=80)
    return lines


def _answered_line(comparisons: Sequence[Comparison]) -> str:
    waiting = sum(c.score_if_answered is not None for c in main_trials(comparisons))
    scored, right = answered_figures(comparisons)
    return (
        "**Aided, with questions answered from the truth.** Pouring and bearing trials that wait only for "
        f"answers: {waiting}. If a clinician answered them without a mistake, the percentage of all trials "
        f"with a score would be {scored or '-'}, and of those scores right, {right or '-'}."
    )


def _counts(counter: Counter[str]) -> str:
    return "; ".join(f"{name}: {count}" for name, count in counter.most_common()) or "none"


def _plot(comparisons: Sequence[Comparison]) -> Plot:
    plot, main = Plot(figsize=(14, 8), layout="constrained"), main_trials(comparisons)
    axes = plot.subplot_mosaic([["groups", "groups", "confusion", "boundaries"], list(ERRORS)])
    scores = score_figures(comparisons)
    for shift, (column, marker) in zip(
        (-0.15, 0.15), (("reported", "o"), ("reported and right", "s")), strict=True
    ):
        rows = [
            (row + shift, figure)
            for row, figures in enumerate(scores.values())
            if (figure := figures[column])
        ]
        spans = np.reshape([(f.value - f.low, f.high - f.value) for _, f in rows], (-1, 2)).T.clip(0)
        label = "right, of those reported" if shift > 0 else "reported"
        axes["groups"].errorbar(
            [f.value for _, f in rows], [row for row, _ in rows], xerr=spans, fmt=marker, label=label
        )
    axes["groups"].set(
        yticks=range(len(scores)),
        yticklabels=list(scores),
        xlabel="%",
        xlim=(0, 101),
        title="Task scores, unaided",
    )
    axes["groups"].invert_yaxis()
    axes["groups"].legend(loc="upper left")

    counts = np.zeros((4, 5), int)
    for comparison in main:
        counts[comparison.true_score, 4 if comparison.score is None else comparison.score] += 1
    axes["confusion"].imshow(counts, cmap="Blues", vmax=1.8 * counts.max())
    for (row, place), count in np.ndenumerate(counts):
        axes["confusion"].text(place, row, str(count), ha="center", va="center")
    axes["confusion"].set(
        xticks=range(5), xticklabels=[*"0123", "deferred"], yticks=range(4), xlabel="given", ylabel="true"
    )
    samples = {"boundaries": [error for c in main for error in c.boundary_errors_ms]}
    for name, values in (
        samples | {name: [c.errors[name] for c in main if name in c.errors] for name in ERRORS}
    ).items():
        if values:
            axes[name].ecdf(values)
            axes[name].set_xlim(0, max(float(np.percentile(values, 97)), 1))
        label = "boundary, ms" if name == "boundaries" else name.replace("_", ", ")
        axes[name].set(xlabel=f"error: {label}", ylabel="share within")
        axes[name].grid(alpha=0.3)
    return plot
