from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.evidence import Beliefs, Evidence
from aratlive.models.experts.skeleton_clips import CHANNELS, CLIP_FRAMES, NODES
from aratlive.models.phases.features import FEATURE_COUNT
from aratlive.models.runtime.bundle import WindowLayout
from aratlive.models.runtime.ort import open_session, run_named
from aratlive.simulation.cohort import patient_trials
from aratlive.simulation.grasp_crops import grasp_crops
from aratlive.simulation.object_crops import object_crops
from aratlive.training.backbone import Backbone, export_backbone
from aratlive.training.ctr_gcn import CtrGcn, RefinedGraphConvolution
from aratlive.training.experts import TrainingJob, fit_expert
from aratlive.training.export import (
    export_crop_network,
    export_ctr_gcn,
    export_expert,
    export_imputer,
    export_segmenter,
)
from aratlive.training.grasp import fit_grasp
from aratlive.training.imputer import Imputer
from aratlive.training.mmta import MultiMembershipAttention, Segmenter, focal_loss
from aratlive.training.optimise import optimise
from aratlive.training.saft import Saft, ordinal_focal_loss
from aratlive.training.spotter import Spotter, fit_spotter
from tests.support import ROOT, needs_egl, run_cli, tiny_backbone


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_onnx_equals_torch(session, model, names, inputs):
    exported = run_named(session, {name: values.numpy() for name, values in zip(names, inputs, strict=True)})
    expected = model(*inputs)
    for ours, theirs in zip(
        exported.values(), expected if isinstance(expected, tuple) else [expected], strict=True
    ):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4, rtol=1e-4)


def random_evidence(trials):
    rng = np.random.default_rng(trials)
    tokens = {name: rng.normal(2, 3, (trials, 4, width)) for name, width in (("arm", 5), ("skeleton_top", 3))}
    for values in tokens.values():
        values[rng.random((trials, 4)) < 0.3] = np.nan
    rules = Beliefs.none(trials)
    rules.task[:] = 0.25
    return Evidence(rng.integers(4, size=trials), tokens, rules)


def test_training_leaves_the_callers_arithmetic_as_it_was():
    line, smallest = torch.nn.Linear(1, 1), float(np.finfo(float).smallest_normal)
    optimise(line, lambda: line(torch.ones(1)).square().sum(), 20, 0.1)
    assert smallest / 2 > 0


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


@pytest.mark.parametrize("name", ["saft", "by_phase"])
def test_an_expert_is_exported_exactly_ignores_missing_sources_and_can_be_read_back(name):
    evidence, sources = random_evidence(40), ["arm", "skeleton_top"]
    job = TrainingJob(name, sources, evidence, evidence.rules, steps=20)
    model = fit_expert(job)
    graph = export_expert(model, evidence.network_inputs(sources))
    for trials in (1, 7):
        arrays = random_evidence(trials).network_inputs(sources)
        tokens, present, subscale = inputs = list(map(torch.from_numpy, arrays.values()))
        assert_onnx_equals_torch(open_session(graph), model, arrays, inputs)
        spoiled = tokens + 9 * (1 - present).repeat_interleave(torch.tensor([5, 3]), dim=-1)
        torch.testing.assert_close(model(spoiled, present, subscale), model(*inputs))
    untaught = fit_expert(replace(job, evidence=evidence[:0], targets=evidence.rules[:0], start=graph))
    torch.testing.assert_close(untaught(*inputs), model(*inputs))


def test_saft_leans_on_the_token_that_holds_the_answer():
    evidence, sources = random_evidence(1500), ["arm", "skeleton_top"]
    clue = evidence.tokens["skeleton_top"][:, 2] = np.random.default_rng(1).normal(size=(1500, 3))
    targets = replace(evidence.rules, task=np.eye(4)[np.where(clue[:, 0] > 0, 3, 1)])
    model = fit_expert(TrainingJob("saft", sources, evidence, targets, steps=150))
    *_, reliance = model(*map(torch.from_numpy, evidence.network_inputs(sources).values()))
    torch.testing.assert_close(reliance.sum((1, 2)), torch.ones(1500))
    assert np.unravel_index(int(reliance.mean(0).argmax()), (4, 2)) == (2, 1)


@torch.no_grad()
def test_saft_scores_a_phase_without_the_later_ones_but_with_the_earlier():
    evidence, sources = random_evidence(20), ["arm", "skeleton_top"]
    model = Saft({name: evidence.tokens[name] for name in sources}).eval()
    tokens, present, subscale = map(torch.from_numpy, evidence.network_inputs(sources).values())
    whole = model(tokens, present, subscale)[1]
    as_t_ends = model(tokens, present * torch.tensor([1, 1, 0, 0])[:, None], subscale)[1]
    without_ip = model(tokens, present * torch.tensor([0, 1, 1, 1])[:, None], subscale)[1]
    torch.testing.assert_close(as_t_ends[:, :2], whole[:, :2])
    assert not torch.allclose(without_ip[:, 1], whole[:, 1], atol=1e-3)


def test_the_focal_loss_is_the_papers():
    logits, chances = torch.tensor([[0.9, 0.1], [0.5, 0.5]]).log(), torch.tensor([0.9, 0.5])
    expected = -0.25 * (1 - chances) ** 2 * chances.log()
    torch.testing.assert_close(focal_loss(logits, torch.zeros(2, dtype=torch.long)), expected)


@torch.no_grad()
def test_each_channel_of_the_graph_convolution_has_its_own_topology():
    layer, nodes = RefinedGraphConvolution([0, 0, 1]), torch.randn(1, 2, 3, 32)
    query, key = layer.relation(nodes.mean(1))[0].reshape(3, 2, 3, 8).unbind(1)
    relation = torch.tanh(query[:, None] - key[None])
    topology = layer.topology[..., None] + layer.refinement * torch.einsum(
        "uvsr,scr->suvc", relation, layer.to_channels
    )
    expected = torch.einsum("suvc,tvsc->tuc", topology, layer.value(nodes)[0].reshape(2, 3, 3, 32))
    torch.testing.assert_close(layer(nodes)[0], expected)


def test_the_exported_ctr_gcn_equals_torch():
    model, inputs = CtrGcn(), [torch.randn(1, CLIP_FRAMES, NODES, CHANNELS)]
    assert_onnx_equals_torch(open_session(export_ctr_gcn(model)), model, ("clips",), inputs)


@pytest.mark.parametrize("kind", ["videomae", "dinov2"])
def test_an_exported_backbone_equals_torch(kind, tmp_path):
    model = Backbone(str(tiny_backbone(kind, tmp_path)))
    inputs = [torch.randint(256, (1, model.frames, 224, 224, 3), dtype=torch.uint8)]
    assert_onnx_equals_torch(open_session(export_backbone(model)), model, ("clip",), inputs)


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
    near, far, truth = torch.tensor([[0.0, 0, 3, 0]]), torch.tensor([[3.0, 0, 0, 0]]), torch.eye(4)[[3]]
    assert ordinal_focal_loss(far, truth) > 1.3 * ordinal_focal_loss(near, truth)


def test_the_simulation_is_seeded(bundle):
    first, again, other = (patient_trials(bundle.errors, number)[0].motion.values for number in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@needs_egl
@pytest.mark.slow
def test_one_command_builds_a_bundle_that_loads(tmp_path):
    steps = ["--segmenter-steps", 150, "--skeleton-steps", 20, "--expert-steps", 20]
    trials = ["--renders", 22, "--patients", 20]
    result = run_cli("rebuild", "--out", tmp_path, "--keep-picture-networks", *trials, *steps, timeout=1800)
    assert result.returncode == 0, result.stderr
    assert Bundle.load(tmp_path).card.figures["median_boundary_error_s"] < 0.4
