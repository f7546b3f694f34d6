"""Whether the back end starts in each precision, and whether it finds and scores what the CPU does."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aratlive.edge_client.client import Client
from aratlive.edge_client.demo import DEMO_TRIAL
from aratlive.kernels.fused import crop
from aratlive.models.experts.bundle import Bundle
from aratlive.models.perception.detectors import PROBE, Detectors
from aratlive.models.perception.parity import decoder_gap, probe_frames
from aratlive.models.runtime.backends import open_backend
from aratlive.models.runtime.buckets import BUCKET_SIZES
from aratlive.models.runtime.torch_backend import TorchBackend
from aratlive.models.runtime.torch_decoder import DeviceDecoder, find_library
from aratlive.server.engine.warm_up import warm_up
from aratlive.study.bench.room import Replay, Room

from .options import Options
from .results import Part, Results, require
from .serving import serving
from .trials import read_trial

_REHEARSED_SIZES = (2,)


def run(options: Options, results: Results) -> None:
    with results.part("fp16") as part:
        _start_here(options, True, part)
    with results.part("JPEG decoder") as part:
        _decode_here(options, part)
    _compare_served_trials(options, results)
    with results.part("fp32") as part:
        _start_here(options, False, part)


def started(options: Options, half_precision: bool) -> Detectors:
    """Unchecked, so that a back end which a server would refuse can still be examined."""
    if options.rehearse:
        crop.PIXELS_A_PROGRAM = 32768  # the interpreter's time goes by the program
        return Detectors(TorchBackend(half_precision, "cpu", _REHEARSED_SIZES))
    return Detectors(open_backend(options.backend, half_precision))


def _start_here(options: Options, half_precision: bool, part: Part) -> None:
    started_s = time.perf_counter()
    detectors = started(options, half_precision)
    backend = detectors.backend
    part.record(load_s=round(time.perf_counter() - started_s, 1))
    if isinstance(backend, TorchBackend) and backend.networks:
        part.record(forms_s={name: network.timings_s for name, network in backend.networks.items()})
    gaps = detectors.gaps_from(Detectors.on("cpu"), _REHEARSED_SIZES if options.rehearse else BUCKET_SIZES)
    gaps.sort(key=lambda gap: gap.share_of_limit, reverse=True)
    part.record(gaps_worst_first=list(map(str, gaps)))
    require(all(gap.allowed for gap in gaps), f"A server would refuse it. {gaps[0]}")
    warm_up(detectors, Bundle.load())  # the whole pipeline, on this back end's pictures


def _decode_here(options: Options, part: Part) -> None:
    library = find_library()
    part.record(library=library.name if library else None)
    require(library is not None, "No GPU decoder loads. The log says why.")
    decoder, jpegs = DeviceDecoder(torch.device(options.device), library), probe_frames(PROBE.read_bytes())
    padded = [jpeg._replace(data=jpeg.data + bytes(64)) for jpeg in jpegs]
    pictures: list[Any] = decoder(padded)()
    gap = decoder_gap(pictures, Detectors.on("cpu").answer(jpegs))
    part.record(gap=str(gap))
    require(not decoder.fallbacks, "The CPU decoded the frames. The log says why.")
    require(gap.allowed, str(gap))


@dataclass(frozen=True)
class _Served:
    scores: dict[str, int | None]  # by trial; None if it was deferred
    hands_px: dict[tuple[str, int, int, int], tuple[float, float]]  # by trial, frame set, view and joint


def _compare_served_trials(options: Options, results: Results) -> None:
    folders = [DEMO_TRIAL, *sorted(path.parent for path in options.trials.glob("*/truth.json"))]
    on_cpu = None
    with results.part("trials on the CPU") as part:
        require(len(folders) > 1, f"No folder in {options.trials} has a truth.json.")
        folders = folders[1:2] if options.rehearse else folders
        part.record(true_scores={folder.name: _true_score(folder) for folder in folders})
        on_cpu = _serve("cpu", folders, options, part)
    with results.part(f"trials on {options.backend}") as part:
        found = _serve(options.served_backend, folders, options, part)
        assert on_cpu is not None, "There is nothing to compare them with."
        shared = list(found.hands_px.keys() & on_cpu.hands_px.keys())
        require(bool(shared), "The two never saw a hand in the same frame.")
        gaps_px = [np.hypot(*np.subtract(found.hands_px[key], on_cpu.hands_px[key])) for key in shared]
        part.record(
            share_of_hands_that_both_saw=round(len(shared) / len(found.hands_px | on_cpu.hands_px), 3),
            hand_gap_px={f"p{q}": round(float(np.percentile(gaps_px, q)), 2) for q in (50, 99)},
        )
        require(found.scores == on_cpu.scores, "The scores are not the CPU's.")


def _true_score(folder: Path) -> int:
    return int(json.loads((folder / "truth.json").read_bytes())["score"])


def _serve(backend: str, folders: Sequence[Path], options: Options, part: Part) -> _Served:
    served = _Served({}, {})
    # With two, the pictures and the networks are in a third, which owns the GPU.
    with (
        serving(backend, 1 if backend == "cpu" else 2, options, part) as server,
        Client(server.access) as client,
    ):
        for folder in folders:
            _assess(client, read_trial(folder), served)
            part.record(scores=served.scores)
    return served


def _assess(client: Client, room: Room, served: _Served) -> None:
    events = list(client.assess(Replay(room), room.item, room.side, landmarks=True))
    task = events[-1].assessment.task
    served.scores[room.name] = task.score if task.HasField("score") else None
    for ack in (event.ack for event in events):
        for view, seen in enumerate(ack.views):
            for joint, point in enumerate(seen.hand):
                served.hands_px[room.name, ack.frame_sets, view, joint] = point.x_px, point.y_px
