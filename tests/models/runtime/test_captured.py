"""The two rules of capture that keep cuBLAS workspaces valid, against a record of the calls to CUDA."""

import gc
import weakref
from contextlib import nullcontext

import numpy as np
import torch

from aratlive.models.runtime.captured import Captured


def test_a_graph_is_captured_on_its_own_stream_and_outlives_its_owner(monkeypatch):
    captures = []

    class Graph:
        pass

    def capturing(graph, stream=None, **options):
        captures.append((weakref.ref(graph), stream))
        return nullcontext()

    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", capturing)
    for stream in ("body", "hand"):
        Captured(lambda values: [values + 1], [np.zeros(2)], torch.device("cpu"), stream)
    gc.collect()
    assert [(graph() is not None, stream) for graph, stream in captures] == [(True, "body"), (True, "hand")]
