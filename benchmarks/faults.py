"""Seeded faults in the middle of trials, and how long a killed replica stalls a live stream.

python -m benchmarks.faults COUNT|stalls

It needs Debian's PostgreSQL and HAProxy. The trials run at four times their pace. Every tenth sends the
frames of a real clip in ../shared/data, every twentieth a rendered trial's three views, and the rest the
landmarks of rendered trials. The stalls use rendered pictures at the cameras' pace, and include catching up
from the trial's start."""

import json
import multiprocessing
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from aratlive.edge_client.client import start_message
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.experts.bundle import Bundle
from aratlive.models.perception.detectors import Detectors
from tests.faults import ALONE, REPLICATED, Site
from tests.support import RENDERED, ROOT, as_points

KINDS = ALONE + REPLICATED
WORKERS = 3  # each has its own servers, and spends much of its time waiting
REAL_CLIP = ROOT.parent / "shared/data/video/can-to-shelf/can_to_shelf.mp4"


def _pictures(path: Path, item: str) -> tuple:
    recording = Recording(path)
    return start_message(recording, item, "right"), list(recording.steps())


def _suffer(numbers: range) -> list[tuple[str, str, str]]:
    """For each fault: its kind, what the trial sent, and what went wrong."""
    names, detectors, bundle = ("normal", "lift-only", "trunk-lean"), Detectors.on("cpu"), Bundle.load()
    trials = {
        "landmarks": [as_points(name, detectors, bundle) for name in names],
        "rendered pictures": [_pictures(RENDERED["trunk-lean"], "block-5cm")],
        "real pictures": [_pictures(REAL_CLIP, "block-5cm")],
    }
    outcomes = []
    with (
        tempfile.TemporaryDirectory() as a,
        tempfile.TemporaryDirectory() as b,
        Site(Path(a), False) as alone,
        Site(Path(b), True) as replicated,
    ):
        for number in numbers:
            kind, rng, problem = KINDS[number % len(KINDS)], np.random.default_rng(number), ""
            sent = {0: "real pictures", 10: "real pictures", 5: "rendered pictures"}.get(
                number % 20, "landmarks"
            )
            trial = trials[sent][rng.integers(len(trials[sent]))]
            try:
                (alone if kind in ALONE else replicated).suffer(kind, *trial, rng)
            except Exception as error:
                problem = f"{number}, {kind}, {sent}: {error!r}"
            print(number, kind, sent, problem, file=sys.stderr, flush=True)
            outcomes.append((kind, sent, problem))
    return outcomes


def faults(count: int) -> dict[str, object]:
    shares = [range(worker, count, WORKERS) for worker in range(WORKERS)]
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as pool:
        outcomes = [outcome for share in pool.map(_suffer, shares) for outcome in share]
    survived = {sent: Counter() for _, sent, _ in outcomes}
    for kind, sent, problem in outcomes:
        survived[sent][kind] += not problem
    return {"faults": count, "survived": survived, "failures": [p for *_, p in outcomes if p]}


def stalls() -> dict[str, object]:
    pictures, rng = _pictures(RENDERED["trunk-lean"], "block-5cm"), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder), True) as site:
        return {"stalls_s": [round(site.suffer("replica killed", *pictures, rng, 1), 2) for _ in range(6)]}


if __name__ == "__main__":
    print(json.dumps(stalls() if sys.argv[1] == "stalls" else faults(int(sys.argv[1])), indent=1))
