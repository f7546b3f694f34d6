"""Defines and fits the dynamic Bayesian network in pgmpy, and exports its tables."""

import numpy as np
import pandas as pd
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork

from aratlive.models.arrays import Floats, Ints
from aratlive.models.experts.evidence import TASK, Beliefs
from aratlive.models.experts.network import Network
from aratlive.models.experts.uncertainty.agreement import log_loss
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.items import JUDGED
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES, SUBSCALES
from aratlive.training.pooling import most_probable

# Parents are listed in alphabetical order, which is the order that pgmpy's estimator gives them.
ENVIRONMENT = "environment"
PHASE_NODES = [f"phase_{phase.name}" for phase in SCORED_PHASES]
ELEMENT_NODES = {
    (int(phase), int(element)): f"{SCORED_PHASES[phase].name}_{Element(int(element)).name}"
    for phase, element in np.argwhere(JUDGED.any(axis=0))
}
_DRAWS = 4  # of each trial's soft labels
_FLAT_PRIOR_TRIALS, _EARLIER_PRIOR_TRIALS = 0.5, 6.0  # in each column of a table


def flat_network() -> Network:
    phases = (len(SUBSCALES), len(SCORED_PHASES))
    return Network(
        task=np.full((len(SUBSCALES), SCORES), 1 / SCORES).tolist(),
        phases=np.full((*phases, SCORES, SCORES, SCORES), 1 / SCORES).tolist(),
        elements=np.full((*phases, len(Element), SCORES), 0.2).tolist(),
    )


def to_pgmpy(network: Network) -> DiscreteBayesianNetwork:
    moves, impaired = np.array(network.phases), np.array(network.elements)
    # Each table has its parents' axes, and then its own.
    tables = {
        ENVIRONMENT: ([], np.full(len(SUBSCALES), 1 / len(SUBSCALES))),
        TASK: ([ENVIRONMENT], np.array(network.task)),
        PHASE_NODES[0]: ([ENVIRONMENT, TASK], moves[:, 0, :, 0]),
    }
    for index, node in enumerate(PHASE_NODES[1:], 1):
        tables[node] = [ENVIRONMENT, PHASE_NODES[index - 1], TASK], moves[:, index].swapaxes(1, 2)
    for (phase, element), node in ELEMENT_NODES.items():
        chance = impaired[:, phase, element]
        tables[node] = [ENVIRONMENT, PHASE_NODES[phase]], np.stack([1 - chance, chance], axis=-1)
    model = DiscreteBayesianNetwork(
        [(parent, node) for node, (parents, _) in tables.items() for parent in parents]
    )
    for node, (parents, table) in tables.items():
        *parent_sizes, size = table.shape
        model.add_cpds(
            TabularCPD(node, size, table.reshape(-1, size).T, parents or None, parent_sizes or None)
        )
    return model


def _exported(model: DiscreteBayesianNetwork) -> Network:
    def table(node: str, *parents: str) -> Floats:
        cpd = model.get_cpds(node)
        values = cpd.values.transpose([cpd.variables.index(name) for name in (ENVIRONMENT, *parents, node)])
        return np.asarray(values.round(6))

    flat = flat_network()
    moves, impaired = np.array(flat.phases), np.array(flat.elements)
    moves[:, 0] = table(PHASE_NODES[0], TASK)[:, :, None]
    for index, node in enumerate(PHASE_NODES[1:], 1):
        moves[:, index] = table(node, TASK, PHASE_NODES[index - 1])
    for (phase, element), node in ELEMENT_NODES.items():
        impaired[:, phase, element] = table(node, PHASE_NODES[phase])[..., 1]
    return Network(task=table(TASK).tolist(), phases=moves.tolist(), elements=impaired.tolist())


def fit_tables(subscale: Ints, labels: Beliefs, earlier: Network | None) -> Network:
    """A phase or element that does not apply, or was never begun, is recorded as 0."""
    rng, rows = np.random.default_rng(0), np.arange(len(subscale)).repeat(_DRAWS)

    def draw(probabilities: Floats) -> Ints:
        return np.asarray((probabilities[rows].cumsum(-1)[:, :-1] < rng.random((len(rows), 1))).sum(-1))

    columns = {ENVIRONMENT: subscale[rows], TASK: draw(labels.task)}
    columns |= {node: draw(labels.phases[:, index]) for index, node in enumerate(PHASE_NODES)}
    for (phase, element), node in ELEMENT_NODES.items():
        columns[node] = (labels.elements[rows, phase, element] > rng.random(len(rows))).astype(int)
    model = to_pgmpy(earlier or flat_network())
    model.fit_update(
        pd.DataFrame(columns), _DRAWS * (_EARLIER_PRIOR_TRIALS if earlier else _FLAT_PRIOR_TRIALS)
    )
    return _exported(model)


def fit_powers(
    network: Network, subscale: Ints, fused: Beliefs, targets: Beliefs, earlier: Network | None
) -> Network:
    def loss(values: Floats) -> float:
        a, b, c, d, e, f = values
        found = network.reconcile(subscale, fused, ((a, b, c), (d, e, f)))
        return float(np.nansum(list(level_losses(found, targets).values())))

    prior = [*earlier.context_powers, *earlier.own_powers] if earlier else [0.2, 0.2, 0.2, 1, 1, 1]
    a, b, c, d, e, f = most_probable(loss, len(subscale), np.array(prior), np.zeros(6))
    return network.model_copy(update={"context_powers": (a, b, c), "own_powers": (d, e, f)})


def level_losses(found: Beliefs, targets: Beliefs) -> dict[str, float]:
    ours, theirs = (
        np.stack([1 - beliefs.elements, beliefs.elements], axis=-1) for beliefs in (found, targets)
    )
    return {
        "task": log_loss(found.task, targets.task),
        "phases": log_loss(found.phases, targets.phases),
        "elements": log_loss(ours, theirs),
    }
