"""Every GPU back end that starts: parity with the CPU, latency, the most rooms, and the eager baseline.

python benchmarks/gpu_serving.py [--evaluate RENDERED_FOLDER]

`--backends cpu --device cpu` only checks this script.
"""

import argparse
import json
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.utils.flop_counter
from gpu_kernels import Ceilings

from aratlive.edge_client.bench.measure import find_most_rooms, measure, server_options
from aratlive.edge_client.bench.room import Room, load_room
from aratlive.edge_client.client import Client
from aratlive.edge_client.commands import DEMO_ITEM, DEMO_SIDE, DEMO_TRIAL
from aratlive.edge_client.evaluation.rendered import evaluate_rendered, read_truths
from aratlive.edge_client.local_server import local_server
from aratlive.edge_client.sources.recording import Recording
from aratlive.kernels.crop import warp_crop
from aratlive.models.errors import SetupError
from aratlive.models.runtime.network import Jpeg
from aratlive.models.runtime.torch_graph import TorchGraph
from aratlive.models.vision.crops import Crop
from aratlive.models.vision.detector_store import BODY, HAND, detector_graph
from aratlive.models.vision.detectors import Detectors, Request
from aratlive.v1 import assessment_pb2 as pb

TRIALS = read_truths(Path(__file__).parents[1] / "tests/data/rendered")
LIMIT_MS = 50


def results(client: Client) -> tuple[list[int | None], dict[tuple, tuple[float, float]]]:
    """Each rendered trial's score, and every hand landmark by trial, frame, view and joint."""
    scores, points_px = [], {}
    for folder, truth in TRIALS.items():
        events = list(client.assess(Recording(folder), truth["item"], truth["side"], landmarks=True))
        task = events[-1].assessment.task
        scores.append(task.score if task.HasField("score") else None)
        for ack in (event.ack for event in events):
            for view, seen in enumerate(ack.views):
                points_px |= {
                    (folder, ack.frame_sets, view, n): (p.x_px, p.y_px) for n, p in enumerate(seen.hand)
                }
    return scores, points_px


def accuracy(client: Client, folder: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        evaluate_rendered(client, read_truths(folder), 0, Path(out))
        rows = [json.loads(line) for line in Path(out, "trials.jsonl").read_text().splitlines()]
    return round(
        100 * np.mean([row["score"] == row["true_score"] for row in rows if row["score"] is not None]), 1
    )


@torch.no_grad()
def eager_frame_sets_per_s(room: Room, device: str) -> float:
    """The same networks at the same cadence, a frame at a time, with OpenCV's decoder and no other stage."""
    networks = {d.name: TorchGraph(detector_graph(d), torch.device(device)) for d in (BODY, HAND)}
    matrix, started_s = Crop.whole(room.cameras[0].size_px).unit_to_image, 0.0
    for index, frame_set in enumerate(map(pb.FrameSet.FromString, room.frame_sets[:3] + room.frame_sets)):
        started_s = time.perf_counter() if index == 3 else started_s
        for frame in frame_set.frames:
            image = cv2.imdecode(np.frombuffer(frame.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
            for detector in [HAND] * (frame.camera < 2) + [BODY] * (index % 3 == 0):
                crop = torch.from_numpy(warp_crop(image, matrix, detector.size_px, False)[None]).to(device)
                for values in networks[detector.name](crop).values():
                    values.cpu()
    return len(room.frame_sets) / (time.perf_counter() - started_s)


def stage_floors(backend: str, room: Room, ceilings: Ceilings, count: int) -> dict[str, dict[str, float]]:
    """Wall time of decoding and of each network for a batch, against the bytes and operations it cannot
    avoid."""
    detectors = Detectors.on(backend)
    jpegs = [Jpeg(pb.FrameSet.FromString(room.frame_sets[0]).frames[0].jpeg)] * count
    images, crop = detectors.backend.decode(jpegs), Crop.whole(room.cameras[0].size_px)
    stages = {"decode": (partial(detectors.backend.decode, jpegs), count * np.prod(images[0].shape), 0)}
    for detector in (BODY, HAND):
        with torch.device("cpu"), torch.utils.flop_counter.FlopCounterMode(display=False) as counter:
            TorchGraph(detector_graph(detector), torch.device("cpu"))(
                torch.zeros(1, *[detector.size_px] * 2, 3).byte()
            )
        run = partial(detectors.answer, [Request(detector, image, crop) for image in images])
        moved_bytes = len(detector_graph(detector, half=True)) + count * 3 * detector.size_px**2
        stages[detector.name] = run, moved_bytes, count * counter.get_total_flops()
    rows = {}
    for name, (run, moved_bytes, operations) in stages.items():
        taken_us = 1e6 * min(timeit.repeat(run, number=1, repeat=10))
        floor_us = max(moved_bytes / ceilings.bytes_per_us, operations / ceilings.operations_per_us)
        rows[name] = {
            "us": round(taken_us),
            "floor_us": round(floor_us, 1),
            "times_the_floor": round(taken_us / floor_us, 1),
        }
    return rows


def main(backends: list[str], device: str, evaluate: Path | None, runs: int) -> None:
    room, real = load_room(DEMO_TRIAL, DEMO_ITEM, DEMO_SIDE, enlarge=True), device == "cuda"
    with torch.device(device):
        ceilings = Ceilings(8192 if real else 64)
    eager = eager_frame_sets_per_s(room, device)
    report: dict[str, object] = {
        "device": torch.cuda.get_device_name() if real else "no GPU",
        "eager_frame_sets_per_s": round(eager),
    }
    with local_server("--backend", "cpu") as server, Client(server.access) as client:
        cpu_scores, cpu_px = results(client)
        report["cpu_accuracy"] = accuracy(client, evaluate) if evaluate else None
    for backend in backends:
        try:
            with (
                local_server(*server_options(backend)) as server,
                Client(server.access) as client,
            ):
                scores, points_px = results(client)
                gaps_px = [
                    np.hypot(*np.subtract(points_px[key], cpu_px[key]))
                    for key in cpu_px.keys() & points_px.keys()
                ]
                search = find_most_rooms(partial(measure, server, room, runs=runs), LIMIT_MS)
                row = {
                    "same_scores": scores == cpu_scores,
                    "probe_disagreement_px": client.describe().backend_check.disagreement_px,
                    "tracked_hand_gap_px": dict(
                        zip(("p50", "p99"), np.percentile(gaps_px, [50, 99]).round(2), strict=True)
                    ),
                    "accuracy": accuracy(client, evaluate) if evaluate else None,
                    "times_eager": round(30 * search["most_rooms"] / eager, 1),
                    **search,
                }
            report[backend] = row | {"stages": stage_floors(backend, room, ceilings, 32 if real else 2)}
        except SetupError as error:
            report[backend] = f"did not run: {error}"
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--backends", nargs="+", default=["torch", "tensorrt", "cuda"])
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--evaluate", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    main(**vars(parser.parse_args()))
