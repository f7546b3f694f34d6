import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aratlive.models.phases.features import FEATURE_COUNT, FeatureStream, frame_features
from aratlive.models.phases.segments import PhaseDecoder
from aratlive.models.phases.stream import Segmenter, StreamingSegmenter
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.runtime.bundle import Networks, WindowLayout
from aratlive.models.state.record import MOST_FRAMES, Motion
from aratlive.training import mmta
from aratlive.training.export import export_segmenter
from tests.plain import features as plain

CHUNKS = st.lists(st.one_of(st.integers(1, 9), st.integers(1, 130)), min_size=1, max_size=25)


def offline(networks, features):
    """The trained model's own graph, on the whole sequence."""
    stride = networks.layout.stride
    padded = np.pad(features, ((0, -len(features) % stride), (0, 0))).reshape(-1, stride, FEATURE_COUNT)
    valid = (np.arange(padded.size // FEATURE_COUNT) < len(features)).astype(np.float32).reshape(-1, stride)
    logits = networks.run("segmenter", {"features": padded, "valid": valid})
    return logits.reshape(-1, len(Phase))[: len(features)]


def check_streaming(networks, chunks):
    features = np.random.default_rng(0).normal(size=(sum(chunks), FEATURE_COUNT)).astype(np.float32)
    stream = StreamingSegmenter(Segmenter(networks.graphs["segmenter"], networks.layout))
    logits, layout = np.zeros((0, len(Phase))), networks.layout
    for start, stop in itertools.pairwise([0, *itertools.accumulate(chunks)]):
        update = stream.put(start, features[start:stop])
        logits = np.concatenate([logits[: update.first_frame], update.logits])
        np.testing.assert_allclose(logits, offline(networks, features[:stop]), atol=1e-4)
        assert start - update.first_frame < layout.reach + layout.stride


@given(CHUNKS.filter(lambda chunks: sum(chunks) <= MOST_FRAMES))
def test_the_shipped_stream_equals_the_offline_model_on_every_prefix(bundle, chunks):
    check_streaming(bundle, chunks)


@pytest.mark.parametrize("layout", [WindowLayout(4, 2, 1), WindowLayout(3, 4, 2), WindowLayout(5, 1, 2)])
def test_streaming_holds_for_other_windows_when_attention_is_spread_wide(layout):
    torch.manual_seed(0)
    model = mmta.Segmenter(layout).eval().requires_grad_(False)
    for layer in model.layers:
        layer.attention.offset_bias.mul_(0.01)
    check_streaming(Networks({"segmenter": export_segmenter(model, layout)}, layout), [1] * 50 + [7, 30, 2])


@pytest.mark.parametrize("changed_frame", [0, 37, 190])
def test_a_revised_past_gives_the_labels_that_it_would_have_had(bundle, changed_frame):
    features, revised = np.random.default_rng(0).normal(size=(2, 200, FEATURE_COUNT)).astype(np.float32)
    revised[:changed_frame] = features[:changed_frame]
    stream = StreamingSegmenter(bundle.segmenter)
    logits = stream.put(0, features).logits
    update = stream.put(changed_frame, revised[changed_frame:])
    logits = np.concatenate([logits[: update.first_frame], update.logits])
    np.testing.assert_allclose(logits, offline(bundle, revised), atol=1e-4)


@pytest.mark.parametrize("item", ["ball", "pour", "hand-to-mouth"])
def test_compiled_features_equal_the_plain_ones(item):
    motion = Motion(np.random.default_rng(0).normal(0, 0.01, Motion.blank(120).values.shape).cumsum(axis=0))
    expected = plain.frame_features(find_item(item), motion)
    np.testing.assert_allclose(frame_features(find_item(item), motion), expected, atol=1e-6)


def test_features_depend_on_the_past_alone():
    motion, item = Motion(np.random.default_rng(0).random(Motion.blank(80).values.shape)), find_item("ball")
    np.testing.assert_array_equal(frame_features(item, motion)[:33], frame_features(item, motion[:33]))


def test_the_decoder_ignores_flicker_counts_retries_and_takes_revisions():
    runs = [(0, 10), (1, 8), (3, 1), (1, 8), (2, 10), (1, 10), (2, 10), (3, 20)]
    logits = 8 * np.eye(len(Phase))[[phase for phase, count in runs for _ in range(count)]]
    decoder = PhaseDecoder(find_item("ball").phases)
    decoder.update(0, np.concatenate([logits[:30], logits[:15]]))
    found = [(s.phase.name, s.occurrence, s.start, s.stop) for s in decoder.update(30, logits[30:])]
    assert found == [
        ("IP", 1, 10, 27),
        ("T", 1, 27, 37),
        ("IP", 2, 37, 47),
        ("T", 2, 47, 57),
        ("MTR", 1, 57, 77),
    ]


def test_features_and_phases_are_the_same_frame_by_frame_as_all_at_once():
    rng, item = np.random.default_rng(0), find_item("ball")
    motion = Motion(np.cumsum(rng.normal(0, 0.01, Motion.blank(120).values.shape), axis=0))
    stream = FeatureStream(item)
    pieces = [stream.push(motion[:stop]) for stop in (1, 2, 5, 40, 41, 120)]
    np.testing.assert_array_equal(np.concatenate(pieces), frame_features(item, motion))
    logits, decoder = np.repeat(rng.normal(0, 2, (24, 5)), 5, axis=0), PhaseDecoder(item.phases)
    for stop in range(1, 121):
        first = max(stop - 3, 0)
        assert decoder.update(first, logits[first:stop]) == PhaseDecoder(item.phases).update(0, logits[:stop])
