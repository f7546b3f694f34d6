"""The figures on a model card."""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.assessment.decision import MIN_CONFIDENCE
from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.composition import by_question, fuse
from aratlive.models.experts.evidence import TASK, Beliefs
from aratlive.models.experts.family import run_experts
from aratlive.models.experts.uncertainty.agreement import calibration_error, hits, kappa, log_loss
from aratlive.models.experts.uncertainty.conformal import plausible
from aratlive.models.experts.uncertainty.fusion import Pool, product
from aratlive.training.bayesian_network import level_losses
from aratlive.training.composing import Cohort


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
    if (sure := found.task.max(-1) >= MIN_CONFIDENCE).any():
        figures["task_confident_share"] = float(sure.mean())
        figures["task_confident_accuracy"] = float(hits(found.task[sure], shares.task[sure]).mean())
    return figures


def set_figures(task: Floats, shares: Floats, threshold: float) -> dict[str, float]:
    sets = plausible(task, threshold)
    return {"set_coverage": float((sets * shares).sum(-1).mean()), "set_size": float(sets.sum(-1).mean())}


def ablation_figures(bundle: Bundle, cohort: Cohort) -> dict[str, float]:
    """Log losses through the exported networks. Where an expert has no opinion, the rules' stands in."""
    composition, evidence = bundle.composition, cohort.evidence
    composed = composition.compose(evidence, run_experts(bundle, evidence).learned)
    opinions, pools = by_question(composed.heard), composition.pools

    def unweighted(question: str) -> Floats:
        stacked = np.stack(list(pools[question].calibrated(opinions[question]).values()), axis=-2)
        ones = product(np.nan_to_num(stacked, nan=1 / stacked.shape[-1]), np.ones(stacked.shape[-2]))
        return np.where(np.isnan(stacked).all(-2), np.nan, ones)

    def without(pool: Pool, expert: str) -> Pool:
        others = {name: weight for name, weight in pool.weights.items() if name != expert}
        scale = sum(pool.weights.values()) / sum(others.values())
        return Pool(scalings=pool.scalings, weights={name: scale * weight for name, weight in others.items()})

    stages = {
        "unweighted_product": Beliefs.from_answers({question: unweighted(question) for question in pools})
    }
    stages |= {"fusion": fuse(pools, composed.heard, correct=False), "correction": composed.fused}
    for expert in composed.heard:
        if any(expert in pool.weights for pool in pools.values()):
            alone = {
                q: pool.scalings[expert].apply(opinions[q][expert])
                if expert in pool.weights
                else np.nan * opinions[q][expert]
                for q, pool in pools.items()
            }
            stages[f"{expert}_alone"] = Beliefs.from_answers(alone)
            stages[f"without_{expert}"] = fuse(
                {q: without(pool, expert) for q, pool in pools.items()}, composed.heard
            )
    figures = {"uncalibrated_rules/task": log_loss(opinions[TASK]["protocol"], cohort.shares.task)}
    for stage, beliefs in (stages | {"network": composed.final}).items():
        spoke = [np.isfinite(level).any() for level in beliefs.levels]
        complete = beliefs.where(composed.learned, evidence.rules).filled(evidence.rules)
        losses = level_losses(complete, cohort.shares).items()
        figures |= {f"{stage}/{level}": loss for (level, loss), has in zip(losses, spoke, strict=True) if has}
    return figures


def rounded(figures: dict[str, float]) -> dict[str, float]:
    return {name: round(float(value), 4) for name, value in figures.items() if np.isfinite(value)}
