"""The figures on a model card."""

import numpy as np
from sklearn.model_selection import GroupKFold

from aratlive.models.arrays import Floats, Mask
from aratlive.models.experts.composition import ByExpert, by_question, with_model_experts
from aratlive.models.experts.evidence import PROTOCOL, Beliefs
from aratlive.models.experts.hierarchy import Hierarchy
from aratlive.models.experts.uncertainty.agreement import calibration_error, hits, kappa, log_loss
from aratlive.models.experts.uncertainty.conformal import plausible
from aratlive.models.experts.uncertainty.deferral import least_confidence
from aratlive.training.bayesian_network import level_losses
from aratlive.training.composing import LEVELS, Cohort
from aratlive.training.pooling import fit_pool

_FOLDS = 5


def agreement_figures(found: Beliefs, shares: Beliefs) -> dict[str, float]:
    """Against single ratings, so raters who disagree put a ceiling on every one."""
    figures = {f"{level}_log_loss": loss for level, loss in level_losses(found, shares).items()}
    both = [np.stack([1 - beliefs.elements, beliefs.elements], axis=-1) for beliefs in (found, shares)]
    pairs = {"task": (found.task, shares.task), "phases": (found.phases, shares.phases), "elements": both}
    for level, (ours, theirs) in pairs.items():
        if (rated := np.isfinite(ours + theirs).all(-1)).any():
            ours, theirs = ours[rated], theirs[rated]
            figures[f"{level}_accuracy"] = float(hits(ours, theirs).mean())
            figures[f"{level}_kappa"] = kappa(ours.argmax(-1), theirs)
            figures[f"{level}_calibration_error"] = calibration_error(ours, theirs)
    return figures


def set_figures(task: Floats, shares: Floats, threshold: float) -> dict[str, float]:
    sets = plausible(task, threshold)
    return {"set_coverage": float((sets * shares).sum(-1).mean()), "set_size": float(sets.sum(-1).mean())}


def reported_figures(
    task: Floats, shares: Floats, answerable: Mask, least_confidence: float
) -> dict[str, float]:
    """Among the trials that passed the observability gate."""
    reported = answerable & (task.max(-1) >= least_confidence)
    right = hits(task[reported], shares[reported])
    return {
        "reported_share": float(reported.mean()),
        "reported_accuracy": float(right.mean()) if len(right) else np.nan,
    }


def ablation_figures(
    cohort: Cohort, learned: ByExpert, hierarchy: Hierarchy, risk: float
) -> dict[str, float]:
    """What the rules alone, each learned expert alone, all of those, and both kinds achieve.

    Each is calibrated, and given its least confidence for the same risk, in folds of patients. Where the
    experts have no opinion, as of a patient who did not move, the rules' stands in.
    """
    heard = with_model_experts(cohort.evidence, learned, hierarchy)
    opinions, targets = by_question(heard), cohort.shares.answers()
    teams = {"rules_alone": [PROTOCOL], "learned_alone": list(learned), "both": list(heard)}
    teams |= {f"{name}_alone": [name] for name in learned}
    teams |= {
        f"both_without_{name}": [other for other in heard if other != name]
        for name in heard
        if name != PROTOCOL
    }
    figures: dict[str, float] = {}
    for team, members in teams.items():
        answers = {question: np.full_like(given, np.nan) for question, given in targets.items()}
        for seen, unseen in GroupKFold(_FOLDS).split(cohort.patients, groups=cohort.patients):
            for question in (*LEVELS["task"], *LEVELS["phases"]):
                own = {name: opinions[question][name] for name in members}
                pool = fit_pool({name: given[seen] for name, given in own.items()}, targets[question][seen])
                answers[question][unseen] = pool.fuse({name: given[unseen] for name, given in own.items()})
        beliefs = Beliefs.from_answers(answers).filled(cohort.evidence.rules)
        asked, shares = cohort.answerable, cohort.shares
        found = reported_figures(
            beliefs.task, shares.task, asked, least_confidence(beliefs.task[asked], shares.task[asked], risk)
        )
        found["task_log_loss"] = log_loss(beliefs.task, shares.task)
        found["phases_log_loss"] = log_loss(beliefs.phases, shares.phases)
        figures |= {f"{team}/{name}": value for name, value in found.items()}
    return figures


def rounded(figures: dict[str, float]) -> dict[str, float]:
    return {name: round(float(value), 4) for name, value in figures.items() if np.isfinite(value)}
