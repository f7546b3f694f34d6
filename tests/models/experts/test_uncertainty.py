import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from aratlive.models.arrays import softmax
from aratlive.models.experts.uncertainty import agreement
from aratlive.models.experts.uncertainty.conformal import fit_threshold, plausible
from aratlive.models.experts.uncertainty.deferral import least_confidence
from aratlive.models.experts.uncertainty.fusion import Pool, Scaling, entropy, product
from aratlive.models.experts.uncertainty.raters import fit_raters, rating_shares
from aratlive.training.pooling import fit_pool, fit_scaling

A, B, VAGUE = [0.1, 0.1, 0.2, 0.6], [0.05, 0.05, 0.6, 0.3], [0.3, 0.3, 0.2, 0.2]
SILENT = [np.nan] * 4


def fused(opinions, weights):
    return product(np.array(opinions), np.array(weights, float))


def calibrated_cases(count, seed=0):
    """Probabilities, and one-hot labels drawn from them."""
    rng = np.random.default_rng(seed)
    probabilities = softmax(rng.normal(0, 2.5, (count, 4)))
    return probabilities, rng.multinomial(1, probabilities).astype(float)


def test_entropy_is_normalised():
    assert entropy(np.array([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.25] * 4])) == pytest.approx([0, 0.5, 1])


def test_unit_weights_give_the_papers_product_without_the_uninformative_expert():
    np.testing.assert_allclose(fused([A, B, VAGUE], [1, 1, 1]), np.array([5, 5, 120, 180]) / 310)


def test_half_weights_count_the_same_evidence_once_whether_or_not_both_speak():
    np.testing.assert_allclose(fused([A, A], [0.5, 0.5]), A)
    np.testing.assert_allclose(fused([A, SILENT], [0.5, 0.5]), A)
    assert np.isnan(fused([SILENT], [1])).all()


def test_the_correction_hears_the_gated_out_experts_only_when_nothing_reaches_a_half():
    pool = Pool(scalings=dict.fromkeys("ab", Scaling(sharpness=1, bias=[0] * 4)), weights={"a": 1, "b": 1})
    split, vague = np.array([0.02, 0.44, 0.46, 0.08]), np.array(VAGUE)
    np.testing.assert_allclose(pool.fuse({"a": np.array(A), "b": vague}), A)
    np.testing.assert_allclose(pool.fuse({"a": split, "b": vague}), split * vague / (split @ vague))


def test_scaling_undoes_overconfidence():
    probabilities, labels = calibrated_cases(4000)
    brash = softmax(3 * np.log(probabilities) + [0, 0, 1, 0])
    scaling = fit_scaling(brash, labels)
    assert scaling.sharpness == pytest.approx(1 / 3, abs=0.04)
    assert (
        agreement.calibration_error(scaling.apply(brash), labels)
        < 0.03
        < agreement.calibration_error(brash, labels)
    )


def test_copies_of_an_expert_share_one_weight_and_beat_their_plain_product():
    probabilities, labels = calibrated_cases(3000)
    opinions = dict.fromkeys("abc", probabilities)
    pool = fit_pool(opinions, labels)
    assert sum(pool.weights.values()) == pytest.approx(1, abs=0.1)
    plain = product(np.stack([probabilities] * 3, axis=1), np.ones(3))
    assert agreement.log_loss(pool.fuse(opinions), labels) < 0.8 * agreement.log_loss(plain, labels)


def test_conformal_sets_cover_although_the_probabilities_are_overconfident():
    (first, first_labels), (second, second_labels) = calibrated_cases(2000), calibrated_cases(4000, seed=1)
    threshold = fit_threshold(softmax(2 * np.log(first)), first_labels, 0.95)
    sets = plausible(softmax(2 * np.log(second)), threshold)
    assert (sets * second_labels).sum(1).mean() == pytest.approx(0.95, abs=0.015)
    assert sets.sum(1).mean() < 2.5
    assert plausible(first, fit_threshold(first[:10], first_labels[:10], 0.95)).all()


def test_the_rater_model_finds_the_strict_rater_and_discounts_the_careless_one():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=600)
    strict = np.where((truth == 3) & (rng.random(600) < 0.7), 2, truth)
    careful = [np.where(rng.random(600) < 0.1, (truth + 1).clip(0, 3), truth) for _ in range(2)]
    ratings = np.column_stack([*careful, strict, rng.integers(4, size=600)]).astype(float)
    ratings[rng.random(ratings.shape) < 0.25], ratings[0] = np.nan, np.nan
    model = fit_raters(ratings, 4)
    assert np.isnan(model.posterior[0]).all()
    assert model.leanings.argmin() == 2
    by_vote = (rating_shares(ratings, 4).argmax(1) == truth).mean()
    assert (model.posterior.argmax(1) == truth).mean() > by_vote + 0.04


@pytest.mark.parametrize("weights", [None, "quadratic"])
def test_kappa_equals_scikit_learns(weights):
    probabilities, labels = calibrated_cases(200)
    expected = cohen_kappa_score(probabilities.argmax(1), labels.argmax(1), weights=weights)
    assert agreement.kappa(probabilities.argmax(1), labels, bool(weights)) == pytest.approx(expected)


@pytest.mark.parametrize("risk", [0.02, 0.1])
def test_the_deferral_rule_keeps_its_risk_on_new_cases_and_defers_no_more_than_it_must(risk):
    def cases(seed):
        rng = np.random.default_rng(seed)
        probabilities = softmax(4 * rng.normal(size=(6000, 4)))
        return probabilities, np.array([rng.multinomial(1, chances) for chances in probabilities], float)

    least, (probabilities, truth) = least_confidence(*cases(0), risk), cases(1)
    is_wrong = probabilities.argmax(axis=1) != truth.argmax(axis=1)
    assert is_wrong[probabilities.max(axis=1) >= least].mean() == pytest.approx(risk, rel=0.3)


def test_a_model_that_is_sure_and_wrong_gets_nothing_reported():
    assert (
        least_confidence(np.tile([0.97, 0.01, 0.01, 0.01], (50, 1)), np.tile(np.eye(4)[3], (50, 1)), 0.1) == 1
    )
