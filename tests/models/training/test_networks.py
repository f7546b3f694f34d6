from functools import partial

import numpy as np
import pytest
import torch

from aratlive.models.phases.features import FEATURE_COUNT
from aratlive.models.phases.stream import WindowLayout
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.runtime.ort import open_session, run_named
from aratlive.models.scoring.tokens import SOURCE_WIDTHS
from aratlive.models.simulation.cohort import patient_trials
from aratlive.models.simulation.grasp_crops import grasp_crops
from aratlive.models.simulation.object_crops import object_crops
from aratlive.models.training.export import (
    TOKEN_INPUTS,
    export_crop_network,
    export_expert,
    export_imputer,
    export_segmenter,
)
from aratlive.models.training.grasp import fit_grasp
from aratlive.models.training.imputer import Imputer
from aratlive.models.training.mmta import MultiMembershipAttention, Segmenter
from aratlive.models.training.saft import PhaseExperts, Saft, ordinal_focal_loss
from aratlive.models.training.spotter import Spotter, fit_spotter
from tests.support import ROOT, needs_egl, run_cli


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_onnx_equals_torch(session, model, names, inputs):
    exported = run_named(session, {name: values.numpy() for name, values in zip(names, inputs, strict=True)})
    np.testing.assert_allclose(exported["output"], model(*inputs).detach(), atol=1e-4, rtol=1e-4)


def random_tokens():
    present = (torch.rand(1, 4, len(SOURCE_WIDTHS)) > 0.4).float()
    return [present, *(torch.randn(1, 4, width) for width in SOURCE_WIDTHS.values())]


@torch.no_grad()
def test_attention_is_the_mean_of_plain_attention_in_each_window():
    layout, count = WindowLayout(stride=2, memberships=3), 9
    attention, frames = MultiMembershipAttention(layout, 4, heads=1), torch.randn(10, 4)
    attention.offset_bias.zero_()
    query, key, value = attention.project_in(frames[:count]).chunk(3, dim=-1)
    total = torch.zeros(count, 4)
    for start in range(-4, count, 2):
        window = slice(max(start, 0), start + 6)
        total[window] += (query[window] @ key[window].T / 2).softmax(-1) @ value[window]
    found = attention(frames.reshape(1, 5, 2, 4), (torch.arange(10) < count).float().reshape(1, 5, 2))
    torch.testing.assert_close(found.reshape(10, 4)[:count], attention.project_out(total / 3))


def test_the_exported_segmenter_equals_torch_at_any_length():
    model = Segmenter(WindowLayout())
    graph = export_segmenter(model, WindowLayout())
    assert str(ROOT).encode() not in graph
    for blocks in (1, 2, 13, 40):
        valid = (torch.arange(8 * blocks) < 8 * blocks - 3).float().reshape(1, blocks, 8)
        inputs = [torch.randn(1, blocks, 8, FEATURE_COUNT), valid]
        assert_onnx_equals_torch(open_session(graph), model, ("features", "valid"), inputs)


@pytest.mark.parametrize("network", [Saft, PhaseExperts])
def test_an_exported_expert_equals_torch_and_ignores_missing_sources(network):
    model = network()
    session = open_session(export_expert(model))
    for _ in range(5):
        present, *sources = inputs = random_tokens()
        assert_onnx_equals_torch(session, model, TOKEN_INPUTS, inputs)
        spoiled = [source + 9 * (1 - present[..., index, None]) for index, source in enumerate(sources)]
        torch.testing.assert_close(model(present, *spoiled), model(*inputs))


@needs_egl
@pytest.mark.parametrize(
    ("crops", "fit", "channels"),
    [(object_crops, fit_spotter, 6), (grasp_crops, partial(fit_grasp, Spotter()), 3)],
)
def test_a_picture_network_trains_on_renders_and_its_export_equals_torch(crops, fit, channels):
    model = fit(crops(10) + crops(11), 20, np.random.default_rng(0))
    inputs = [torch.randint(256, (1, 80, 80, channels), dtype=torch.uint8)]
    assert_onnx_equals_torch(open_session(export_crop_network(model, channels)), model, ("crops",), inputs)


def test_the_exported_imputer_equals_torch():
    model, inputs = Imputer(), [0.01 * torch.randn(1, 21, 24, 3), (torch.rand(1, 24) > 0.3).float()]
    assert_onnx_equals_torch(open_session(export_imputer(model)), model, ("lines_m", "seen"), inputs)


def test_the_loss_minds_a_far_miss_more_than_a_near_one():
    near, far, truth = torch.tensor([[0.0, 0, 3, 0]]), torch.tensor([[3.0, 0, 0, 0]]), torch.tensor([3])
    assert ordinal_focal_loss(far, truth) > 1.3 * ordinal_focal_loss(near, truth)


def test_the_simulation_is_seeded():
    first, again, other = (patient_trials(number)[0].motion.values for number in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_one_command_builds_a_bundle_that_loads(tmp_path):
    result = run_cli(
        "train",
        "--out",
        tmp_path,
        "--keep-picture-networks",
        "--patients",
        10,
        "--segmenter-steps",
        80,
        "--expert-steps",
        20,
    )
    assert result.returncode == 0, result.stderr
    assert Bundle.load(tmp_path).card.figures["median_boundary_error_s"] < 0.4
