import numpy as np
import pytest
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination

from aratlive.models.experts.evidence import Beliefs
from aratlive.models.experts.vocabulary import C4, contradictions, given_task, is_coherent, learn_vocabulary
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.items import JUDGED, find_item
from aratlive.training.bayesian_network import ELEMENT_NODES, ENVIRONMENT, PHASE_NODES, fit_tables, to_pgmpy


def sure(task, phases, impaired=()):
    elements = np.where(JUDGED[0], 0.0, np.nan)
    for phase, element in impaired:
        elements[phase, element] = 1
    return Beliefs(np.eye(4)[[task]], np.eye(4)[[phases]], elements[None])


@pytest.mark.parametrize(("environment", "ended"), [(0, 4), (2, 2), (3, 4)])
def test_the_exported_tables_give_pgmpys_answer_as_each_phase_ends(bundle, environment, ended):
    network, rng = bundle.composition.network, np.random.default_rng(environment)
    given = Beliefs(
        rng.uniform(0.05, 1, (1, 4)), rng.uniform(0.05, 1, (1, 4, 4)), rng.uniform(0.1, 5, (1, 4, 12))
    )
    given.phases[:, ended:] = given.elements[:, ended:] = given.elements[0, ~JUDGED[environment]] = 1
    likelihoods = {"task": given.task[0], **dict(zip(PHASE_NODES, given.phases[0], strict=True))}
    likelihoods |= {node: np.array([1, given.elements[0, *at]]) for at, node in ELEMENT_NODES.items()}
    virtual = [
        TabularCPD(node, len(values), values[:, None] / values.sum()) for node, values in likelihoods.items()
    ]
    ours = network.marginals(np.array([environment]), given)
    expected = {"task": ours.task[0], **dict(zip(PHASE_NODES, ours.phases[0], strict=True))}
    expected |= {"MTR_TS": [1 - ours.elements[0, 2, Element.TS], ours.elements[0, 2, Element.TS]]}
    theirs = VariableElimination(to_pgmpy(network)).query(
        list(expected), {ENVIRONMENT: environment}, virtual, joint=False, show_progress=False
    )
    for node, probabilities in expected.items():
        np.testing.assert_allclose(theirs[node].values, probabilities, atol=1e-5)


def test_the_network_learns_its_tables_and_carries_evidence_between_layers():
    trials = [sure(3, [3, 3, 3, 3])] * 60 + [sure(2, [3, 3, 2, 3], [(2, Element.TS)])] * 20
    network = fit_tables(np.zeros(80, int), Beliefs.joined(trials), None)
    assert network.task[0] == pytest.approx([0, 0, 0.25, 0.75], abs=0.01)
    assert network.phases[0][2][2][3] == pytest.approx([0, 0, 1, 0], abs=0.02)
    fused = Beliefs.none(1)
    fused.task[0], fused.elements[0, 2, Element.TS] = [0.01, 0.01, 0.4, 0.58], 0.97
    found = network.reconcile(np.zeros(1, int), fused)
    assert found.task[0, 2] > 0.9
    assert np.isnan(found.phases).all()
    deaf = network.reconcile(np.zeros(1, int), fused, ((0, 0, 0), (1, 1, 1)))
    np.testing.assert_allclose(deaf.task, fused.task)


def test_the_hierarchy_goes_from_elements_to_phases_to_the_task(bundle):
    def scores(phases, impaired=()):
        found = bundle.composition.hierarchy.beliefs(np.zeros(1, int), sure(0, phases, impaired))
        return found.task.argmax(), found.phases[0].argmax(-1).tolist()

    assert scores([3, 3, 3, 3]) == (3, [3, 3, 3, 3])
    assert scores([3, 3, 3, 3], [(phase, Element.TS) for phase in (0, 2, 3)]) == (2, [2, 3, 2, 2])
    assert scores([3, 3, 1, 0]) == (1, [3, 3, 1, 0])


@pytest.mark.parametrize(
    ("beliefs", "compatible"),
    [
        (sure(3, [3, 2, 3, 3]), True),
        (sure(2, [3, 3, 3, 1]), True),
        (sure(1, [3, 3, 1, 0]), True),
        (sure(3, [3, 3, 3, 1]), False),
        (sure(2, [3, 3, 1, 0]), False),
        (sure(1, [3, 3, 3, 3]), False),
        (sure(0, [3, 3, 3, 3]), False),
        (sure(3, [3, 3, 2, 3], [(2, Element.TS)]), False),
    ],
)
def test_compatibility(beliefs, compatible):
    assert any(contradictions(0, beliefs)) != compatible


def test_the_vocabulary_keeps_what_recurs_across_patients():
    leaning, odd = C4("grasp", 2, (3, 3, 2, 2), frozenset({"TS"})), C4("grasp", 2, (2, 2, 3, 3), frozenset())
    vocabulary = learn_vocabulary([(1, leaning), (2, leaning), (3, odd), (3, odd)])
    assert [(state.phases, state.patients) for state in vocabulary] == [((3, 3, 2, 2), 2)]
    assert is_coherent(C4("grip", 2, (2, 3, 2, 2), frozenset({"TS", "SA"})), vocabulary)
    assert not is_coherent(odd, vocabulary)
    assert not is_coherent(C4("grasp", 2, (3, 3, 2, 2), frozenset({"HA", "SA"})), vocabulary)


@pytest.mark.parametrize(
    ("item", "score", "finished"),
    [
        ("block-5cm", 0, [None, False, False, False]),
        ("marble-ring", 0, [None] * 4),
        ("block-5cm", 1, [True, True, False, False]),
        ("block-5cm", 2, [True, True, True, None]),
        ("block-5cm", 3, [True] * 4),
    ],
)
def test_a_reported_task_settles_which_phases_were_finished(item, score, finished):
    beliefs = Beliefs.none(1)
    beliefs.phases[:] = 0.25
    chances = given_task(beliefs, find_item(item), score).phases[0, :, 2:].sum(axis=1)
    assert chances == pytest.approx([0.5 if known is None else float(known) for known in finished], abs=0.05)
