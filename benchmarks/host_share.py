"""The host's share of a frame set's cost, where a GPU would decode the frames and run the detectors.

python -m benchmarks.host_share [--rooms N] [--rounds N] > results.json

The server's processes are those that it has with a GPU. Their owner's back end answers from a recording of
the CPU's, so whatever a GPU's driver would add is left out.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from aratlive.edge_client.access import Access
from aratlive.edge_client.demo import DEMO_ITEM, DEMO_SIDE, DEMO_TRIAL
from aratlive.edge_client.local_server import RunningServer
from aratlive.models.arrays import Pixels
from aratlive.models.perception.detectors import Detectors
from aratlive.models.runtime.cpu_backend import CpuBackend
from aratlive.models.runtime.decoding import decode_on_host
from aratlive.models.runtime.distant_picture import DistantPicture, thumbnail_of
from aratlive.models.runtime.frames import Decoded, Encoded, Jpeg
from aratlive.models.runtime.network import Detector, Network, Outputs, Region
from aratlive.server.limits import Limits
from aratlive.server.processes import run_several
from aratlive.server.settings import Settings
from aratlive.study.bench.measure import MOST_ROOMS, measure, without_samples
from aratlive.study.bench.room import load_room

_CPU = "server_cpu_ms_per_frame_set"


class _RecordedPicture(DistantPicture):
    def __init__(self, pixels: Pixels) -> None:
        self._pixels, self.thumbnail = pixels, thumbnail_of(pixels)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._pixels.shape

    def __getitem__(self, window: tuple[slice, slice], /) -> Pixels:
        return self._pixels[window]


class RecordedBackend:
    """The first trial makes the recording. Every later one asks for exactly the same."""

    name, half_precision = "cpu", False

    def __init__(self) -> None:
        self._cpu = CpuBackend()
        self._pictures: dict[tuple[Any, ...], Decoded] = {}

    def decode(self, frames: Sequence[Encoded]) -> Callable[[], list[Decoded]]:
        return lambda: [self._picture(frame) for frame in frames]

    def _picture(self, frame: Encoded) -> Decoded:
        data, time_s = (frame.data, 0.0) if isinstance(frame, Jpeg) else frame.packets[-1]
        if (key := (len(data), data[-64:], time_s)) not in self._pictures:
            pixels = decode_on_host(frame)
            self._pictures[key] = _RecordedPicture(pixels) if isinstance(pixels, np.ndarray) else pixels
        return self._pictures[key]

    def load(self, detector: Detector) -> Network:
        network, answers = self._cpu.load(detector), dict[tuple[int, bytes], Outputs]()

        def answer(region: Region) -> Outputs:
            if (key := (id(region.image), region.unit_to_image.tobytes())) not in answers:
                (answers[key],) = network([region])()
            return answers[key]

        return lambda regions: lambda: [answer(region) for region in regions]


def serve(data_dir: str, processes: int) -> None:
    settings = Settings("127.0.0.1:0", Path(data_dir), limits=Limits(max_trials=MOST_ROOMS), for_parent=True)
    run_several(
        settings,
        lambda address: print(address, settings.owner_token, flush=True),
        processes,
        Detectors(RecordedBackend()),
    )


@click.command(help=__doc__)
@click.option("--rooms", type=click.IntRange(1, MOST_ROOMS), default=32, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
@click.option("--processes", type=click.IntRange(1), default=1, show_default=True, help="Beside the owner.")
@click.option("--sends", type=click.Choice(["h264", "jpeg"]), default="h264", show_default=True)
def main(rooms: int, rounds: int, processes: int, sends: Any) -> None:
    room = load_room(DEMO_TRIAL, DEMO_ITEM, DEMO_SIDE, True, sends)
    with tempfile.TemporaryDirectory() as data_dir:
        program = f"from benchmarks.host_share import serve; serve({data_dir!r}, {processes})"
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as owner:
            try:
                assert owner.stdout is not None
                address, token = owner.stdout.readline().split()
                server = RunningServer(Access(address=address, token=token), owner.pid)
                measure(server, room, rooms=1, runs=1)
                reports = [without_samples(measure(server, room, rooms, runs=1)) for _ in range(rounds)]
            finally:
                owner.terminate()
    first = reports[0]
    results = {
        "host_cpu_ms_per_frame_set": statistics.median(report[_CPU] for report in reports),
        "added_mb_a_room": round(
            (first["server_peak_memory_mb"] - first["server_memory_before_mb"]) / rooms, 1
        ),
        "processes": processes,
        "rounds": reports,
    }
    click.echo(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
