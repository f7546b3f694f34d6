"""The xAARA paper's tables, with a reliability diagram and a risk-coverage curve."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure as Plot

from aratlive.edge_client.messages import was_observable
from aratlive.models.arrays import Floats, Mask
from aratlive.models.experts.evidence import Beliefs
from aratlive.models.experts.ratings import Ratings
from aratlive.models.experts.uncertainty import agreement
from aratlive.models.experts.uncertainty.fusion import entropy
from aratlive.models.experts.uncertainty.raters import fit_raters, rating_shares
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES
from aratlive.v1 import assessment_pb2 as pb

_MARKDOWN = str.maketrans({mark: f"\\{mark}" for mark in "\\`*_[]<>|!&"})


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return "-" if np.isnan(value) else f"{value:.3f}"
        return str(value).translate(_MARKDOWN)

    return [f"| {' | '.join(map(cell, row))} |" for row in [headings, ["---"] * len(headings), *rows]] + [""]


def _beliefs(assessments: Sequence[pb.Assessment]) -> Beliefs:
    beliefs = Beliefs.none(len(assessments))
    for row, assessment in enumerate(assessments):
        if was_observable(assessment):
            beliefs.task[row] = assessment.task.probabilities
            for phase in assessment.phases:
                beliefs.phases[row, SCORED_PHASES.index(phase.phase)] = phase.estimate.probabilities
    return beliefs


def _agreement_row(name: str, ours: Floats, ratings: Floats) -> list[object]:
    if not len(ours):
        return [name, 0, *[np.nan] * 5]
    shares, given = rating_shares(ratings, SCORES), ours.argmax(-1)
    consensus = np.eye(SCORES)[fit_raters(ratings, SCORES).posterior.argmax(-1)]
    return [
        name,
        len(ours),
        float(agreement.hits(ours, consensus).mean()),
        agreement.kappa(given, consensus),
        agreement.kappa(given, consensus, quadratic=True),
        agreement.log_loss(ours, shares),
        agreement.calibration_error(ours, shares),
    ]


def _mean(values: Floats | Mask) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def _rater_tables(levels: dict[str, tuple[Floats, Floats]], raters: Sequence[str]) -> list[str]:
    divergence, by_rater, entropies = [], [], []
    for name, (ours, ratings) in levels.items():
        if not len(ours):
            continue
        shares, twice = rating_shares(ratings, SCORES), np.isfinite(ratings).sum(-1) > 1
        differ = shares.max(-1) < 1
        matches = agreement.hits(ours, shares)[differ] > 0
        divergence.append([name, int(twice.sum()), _mean(differ[twice]), _mean(matches)])
        model = fit_raters(ratings, SCORES)
        alone = []
        for index, rater in enumerate(raters):
            if (rated := np.isfinite(ratings[:, index])).any():
                theirs = ratings[rated, index].astype(int)
                same = ours[rated].argmax(-1) == theirs
                quadratic = agreement.kappa(ours[rated].argmax(-1), np.eye(SCORES)[theirs], quadratic=True)
                by_rater.append(
                    [name, rater, len(theirs), _mean(same), quadratic, _mean(same[differ[rated]])]
                )
                joint = model.prevalence * model.confusions[index].T[theirs]
                alone.append(entropy(joint / joint.sum(-1, keepdims=True)))
        entropies.append(
            [name, *(np.log(SCORES) * _mean(h) for h in (np.concatenate(alone), entropy(model.posterior)))]
        )
    return [
        *table(
            ["Level", "Rated twice or more", "Share on which raters differ", "Of those, we match a rater"],
            divergence,
        ),
        *table(
            ["Level", "Rater", "n", "Accuracy", "Quadratic kappa", "Accuracy where raters differ"], by_rater
        ),
        *table(["Label entropy, nats", "From one rater", "From all raters"], entropies),
    ]


def agreement_section(
    assessments: Sequence[pb.Assessment], ratings: Ratings, raters: Sequence[str], folder: Path
) -> list[str]:
    """Lines of Markdown. `raters` is empty where the one rating is a simulation's truth."""
    ours, levels = _beliefs(assessments), {}
    for name, found, given in (("Task", ours.task, ratings.task), ("Phase", ours.phases, ratings.phases)):
        known = np.isfinite(found[..., 0]) & np.isfinite(given).any(-1)
        levels[name] = found[known], given[known]
    reported = np.array([assessment.status == pb.STATUS_REPORTED for assessment in assessments])
    rows = [_agreement_row(name, *pair) for name, pair in levels.items()]
    rows.insert(1, _agreement_row("Task, reported", ours.task[reported], ratings.task[reported]))
    seen = [row for row, assessment in enumerate(assessments) if was_observable(assessment)]
    sets = np.array([np.isin(range(SCORES), assessment.plausible_scores) for assessment in assessments])[seen]
    stages: dict[str, list[float]] = {}
    for stage in (stage for assessment in assessments for stage in assessment.stage_entropies):
        stages.setdefault(stage.name, []).append(stage.value)
    _plot(levels).savefig(folder / "calibration.png", dpi=80)
    return [
        "## Agreement and calibration",
        "",
        f"{len(seen)} of {len(assessments)} trials passed the observability gate, and "
        f"{reported.sum()} were reported "
        "without a question. Accuracy and kappa compare the likeliest score with the "
        f"{'consensus; log loss and calibration error use single ratings' if raters else 'truth'}. "
        "The plausible "
        f"scores cover {_mean((sets * rating_shares(ratings.task, SCORES)[seen]).sum(-1)):.1%}, with "
        f"{_mean(sets.sum(-1)):.2f} scores in a set.",
        "",
        *table(["Level", "n", "Accuracy", "Kappa", "Quadratic kappa", "Log loss", "Calibration error"], rows),
        *(_rater_tables(levels, raters) if raters else []),
        *table(
            ["Stage", "Mean normalised entropy of the task"],
            [[k, float(np.mean(v))] for k, v in stages.items()],
        ),
        "![Reliability diagram and risk-coverage curve](calibration.png)",
    ]


def _plot(levels: dict[str, tuple[Floats, Floats]]) -> Plot:
    plot = Plot(figsize=(10, 4.5), layout="constrained")
    diagram, curve = plot.subplots(1, 2)
    diagram.plot([0.25, 1], [0.25, 1], ":", color="grey", label="Calibrated")
    for (name, (ours, ratings)), marker, line in zip(levels.items(), "os", ("-", "--"), strict=True):
        if len(ours):
            shares = rating_shares(ratings, SCORES)
            claimed, right, counts = agreement.reliability(ours, shares)
            diagram.scatter(
                claimed, right, 15 + 250 * counts / counts.sum(), marker=marker, alpha=0.7, label=name
            )
            curve.plot(*agreement.risk_coverage(ours, shares), line, label=name)
    diagram.set(xlabel="Top probability", ylabel="Share right", title="Reliability (area shows the count)")
    curve.set(xlabel="Share taken, surest first", ylabel="Share of those wrong", title="Risk and coverage")
    for axes in (diagram, curve):
        axes.grid(alpha=0.3)
        if axes.has_data():
            axes.legend(loc="upper left", markerscale=0.6)
    return plot
