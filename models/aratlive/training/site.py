"""Fine-tunes the shipped experts on a site's ratings, and compares the result with the bundle in use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Ints
from aratlive.models.errors import InputError
from aratlive.models.experts.appearance import CropSequence
from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.composition import Composition
from aratlive.models.experts.evidence import Beliefs, Evidence
from aratlive.models.experts.family import run_experts
from aratlive.models.experts.gathering import Gatherer
from aratlive.models.experts.panel import source_groups
from aratlive.models.experts.ratings import Ratings
from aratlive.models.experts.table import source_names
from aratlive.models.experts.uncertainty.raters import fit_raters
from aratlive.models.phases.segments import Boundary
from aratlive.models.protocol.items import Item
from aratlive.models.protocol.vocabulary import SCORES
from aratlive.models.rules.attempts import Attempt
from aratlive.models.runtime.bundle import Card, Networks
from aratlive.models.state.detector_errors import DetectorErrors
from aratlive.models.state.record import Motion
from aratlive.training.boundaries import MIN_CORRECTED_TRIALS, corrected_segmenter
from aratlive.training.composing import Cohort
from aratlive.training.family import FOLDS, Risks, fit_family
from aratlive.training.figures import agreement_figures, reported_figures, rounded, set_figures
from aratlive.training.replay import is_answerable, replayed_attempt

MIN_TRIALS, _AMPLE_TRIALS = 30, 200
# Clinicians differ from each other on about one task in seven, so a site cannot ask for much less.
DEFAULT_RISK = 0.1
_FEWEST_STEPS, _MOST_STEPS = 60, 900
_COMPARED = {
    "task_accuracy": "Agreement with a rater",
    "task_kappa": "Cohen's kappa",
    "task_log_loss": "Log loss (lower is better)",
    "task_calibration_error": "Calibration error",
    "reported_share": "Share reported",
    "reported_accuracy": "Agreement on those",
    "phases_accuracy": "Agreement on phases",
}


@dataclass(frozen=True)
class SiteTrial:
    item: Item
    time_limit_s: float
    motion: Motion
    crops: Mapping[str, CropSequence]
    boundaries: Sequence[Boundary] = ()  # that raters placed


@dataclass(frozen=True)
class SiteResult:
    bundle: Bundle
    is_better: bool
    trials: int
    leanings: Floats  # by rater

    def summary(self, raters: Sequence[str]) -> str:
        figures = self.bundle.card.figures
        lines = [self.bundle.card.trained_on, f"{'On held-out patients':34}{'new':>8}{'current':>9}"]
        lines += [
            f"  {title:32}{figures[name]:8.3f}{figures.get(f'current/{name}', np.nan):9.3f}"
            for name, title in _COMPARED.items()
            if name in figures
        ]
        if len(raters) > 1:
            leanings = ", ".join(
                f"{name} {points:+.2f}" for name, points in zip(raters, self.leanings, strict=True)
            )
            lines.append(f"Points above the consensus, by rater: {leanings}.")
        if self.trials < _AMPLE_TRIALS:
            margin = 1 / self.trials**0.5
            lines.append(
                f"{self.trials} trials are few: each agreement is uncertain by up to {margin:.2f} either way."
            )
        verdict = "better than" if self.is_better else "WORSE than, or no better than,"
        return "\n".join([*lines, f"By log loss, the new bundle is {verdict} the current one."])


def require_enough(patients: Ints) -> None:
    if len(patients) < MIN_TRIALS or len(set(patients)) < FOLDS:
        raise InputError(
            f"Too little data: {len(patients)} usable trials of {len(set(patients))} patients. "
            "Training needs at "
            f"least {MIN_TRIALS} trials of {FOLDS} patients, and {_AMPLE_TRIALS} trials give far "
            "surer figures."
        )


def _attempts(networks: Networks, errors: DetectorErrors, trials: Sequence[SiteTrial]) -> list[Attempt]:
    return [replayed_attempt(networks, errors, t.item, t.time_limit_s, t.motion) for t in trials]


def _evidence(
    networks: Networks, groups: Sequence[str], attempts: Sequence[Attempt], trials: Sequence[SiteTrial]
) -> Evidence:
    return Evidence.joined(
        [
            Gatherer(networks, groups, trial.crops).whole(attempt)
            for attempt, trial in zip(attempts, trials, strict=True)
        ]
    )


def _beliefs(bundle: Bundle, trials: Sequence[SiteTrial]) -> Beliefs:
    attempts = _attempts(bundle, bundle.errors, trials)
    evidence = _evidence(bundle, source_groups(bundle.composition), attempts, trials)
    return bundle.composition.compose(evidence, run_experts(bundle, evidence).learned).final


def _figures(found: Beliefs, cohort: Cohort, composition: Composition) -> dict[str, float]:
    least = composition.deferral.task.with_experts
    return agreement_figures(found, cohort.shares) | reported_figures(
        found.task, cohort.shares.task, cohort.answerable, least
    )


def train_site(
    name: str,
    trials: Sequence[SiteTrial | None],
    patients: Ints,
    ratings: Ratings,
    groups: Sequence[str],
    backbone: bytes | None,
    current: Bundle,
    risk: float = DEFAULT_RISK,
) -> SiteResult:
    """A trial is None if it was not seen well enough. Training always starts from the shipped bundle, because
    an earlier site bundle has seen patients that must be held out."""
    base, rows = Bundle.load(), np.array([trial is not None for trial in trials])
    seen, patients, ratings = [trial for trial in trials if trial is not None], patients[rows], ratings[rows]
    require_enough(patients)
    graphs = {name: graph for name, graph in base.graphs.items() if not name.startswith("expert_")}
    corrected = [(trial.item, trial.motion, trial.boundaries) for trial in seen if trial.boundaries]
    if len(corrected) >= MIN_CORRECTED_TRIALS:
        graphs["segmenter"] = corrected_segmenter(base, corrected)
    networks = Networks(graphs | ({"appearance": backbone} if backbone else {}), base.layout)
    attempts = _attempts(networks, base.errors, seen)
    evidence, shares = _evidence(networks, groups, attempts, seen), ratings.shares()
    if not (groups := [group for group in groups if evidence.present(source_names([group])).any()]):
        raise InputError(
            "These trials give none of the chosen sources. Trials stored by 0.1.0 have no skeleton."
        )
    # What the site did not rate keeps the shipped models' answer, so that those experts do not drift.
    labels = ratings.consensus().filled(_beliefs(base, seen))
    answerable = np.array([is_answerable(attempt) for attempt in attempts])
    cohort = Cohort(evidence, patients, labels, shares, np.ones(len(seen), bool), answerable)
    family = fit_family(
        cohort, groups, int(np.clip(len(seen), _FEWEST_STEPS, _MOST_STEPS)), Risks(risk, 2 * risk, risk), base
    )
    figures = _figures(family.held_out, cohort, family.composition)
    before = _figures(_beliefs(current, seen), cohort, current.composition)
    is_better = figures["task_log_loss"] < before["task_log_loss"]
    figures |= set_figures(family.held_out.task, shares.task, family.composition.conformal_threshold)
    raters = int(np.isfinite(ratings.task).any(axis=0).sum())
    boundaries = f" The segmenter learned from {len(corrected)} with moved boundaries."
    caveat = "" if is_better else ", and no better than the bundle before it"
    card = Card(
        name=name,
        rated_by="site",
        trained_on=f"Virtual patients, then a site's {len(seen)} trials of {len(set(patients))} patients, "
        f"with {raters} rater{'s' * (raters > 1)}. Sources: {', '.join(groups)}."
        f"{boundaries if len(corrected) >= MIN_CORRECTED_TRIALS else ''}",
        checked_on=f"The same trials, in {FOLDS} folds of patients: {figures['task_accuracy']:.0%} "
        f"agreement with a rater{caveat}. No other validation.",
        layout=base.layout,
        figures=rounded(figures | {f"current/{name}": value for name, value in before.items()}),
    )
    bundle = Bundle(card, {**networks.graphs, **family.graphs}, family.composition, base.errors)
    return SiteResult(bundle, is_better, len(seen), fit_raters(ratings.task, SCORES).leanings)
