"""Seeded faults in the middle of trials, and how long a killed replica stalls a live stream.

python -m benchmarks.faults COUNT|stalls

It needs Debian's PostgreSQL and HAProxy. The faults use landmarks-only streams of the rendered trials, at
four times their pace. The stalls use pictures at the cameras' pace, and include catching up from the trial's
start."""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from aratlive.edge_client.client import start_message
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.vision.detectors import Detectors
from tests.faults import ALONE, REPLICATED, Site
from tests.support import RENDERED, as_points


def faults(count: int) -> dict[str, object]:
    trials = [
        as_points(name, Detectors.on("cpu"), Bundle.load()) for name in ("normal", "lift-only", "trunk-lean")
    ]
    kinds, rng, survived, failures = ALONE + REPLICATED, np.random.default_rng(0), Counter(), []
    with (
        tempfile.TemporaryDirectory() as a,
        tempfile.TemporaryDirectory() as b,
        Site(Path(a), False) as alone,
        Site(Path(b), True) as replicated,
    ):
        for number in range(count):
            kind = kinds[number % len(kinds)]
            try:
                (alone if kind in ALONE else replicated).suffer(kind, *trials[rng.integers(len(trials))], rng)
                survived[kind] += 1
            except AssertionError as error:
                failures.append(f"{number}, {kind}: {error}")
    return {"faults": count, "survived": survived, "failures": failures}


def stalls() -> dict[str, object]:
    recording, rng = Recording(RENDERED["trunk-lean"]), np.random.default_rng(0)
    pictures = start_message(recording, "block-5cm", "right"), list(recording.steps())
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder), True) as site:
        return {"stalls_s": [round(site.suffer("replica killed", *pictures, rng, 1), 2) for _ in range(6)]}


if __name__ == "__main__":
    print(json.dumps(stalls() if sys.argv[1] == "stalls" else faults(int(sys.argv[1])), indent=1))
