"""The most rooms that one GPU serves within a limit, beside the same networks in eager torch."""

import time
from contextlib import suppress

import cv2
import numpy as np
import torch

from aratlive.edge_client.local_server import RunningServer
from aratlive.kernels.crop import warp_crop
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.detector_store import BODY, HAND
from aratlive.models.runtime.torch_graph import TorchGraph
from aratlive.study.bench.measure import MOST_ROOMS, Report, find_most_rooms, measure, meets
from aratlive.study.bench.room import Room
from aratlive.v1 import assessment_pb2 as pb

from .options import Options
from .results import Part, Results
from .serving import require_complete, serving
from .trials import standard_room

_LIMIT_MS, _RUNS = 50, 3
_REHEARSED_LIMIT_MS, _REHEARSED_ROOMS = 60_000, 9  # enough rooms for the load to need a second process
_FRAME_RATE_HZ, _WARM_UP_SETS = 30, 3
_RESERVE_S = 60  # of the step's time, for stopping the server and for the eager baseline


class _OutOfTime(Exception):
    pass


def run(options: Options, results: Results) -> None:
    deadline_s = time.perf_counter() + options.limit_s - _RESERVE_S
    room, most_rooms = standard_room(options), None
    with (
        results.part(options.backend) as part,
        serving(options.served_backend, options.processes, options, part) as server,
    ):
        most_rooms = _search(server, room, options, part, deadline_s)
    with results.part("eager torch") as part:
        rate_hz = _eager_frame_sets_per_s(room, torch.device(options.device))
        part.record(frame_sets_per_s=round(rate_hz, 1))
        if most_rooms is not None:
            part.record(served_times_eager=round(most_rooms * _FRAME_RATE_HZ / rate_hz, 1))


def _search(server: RunningServer, room: Room, options: Options, part: Part, deadline_s: float) -> int:
    """If time runs out, the answer is the most rooms that were seen to meet the limit."""
    limit_ms = _REHEARSED_LIMIT_MS if options.rehearse else _LIMIT_MS
    loads: list[Report] = []
    longest_s = 0.0

    def most_so_far() -> int:
        return max((load["rooms"] for load in loads if meets(load, limit_ms)), default=0)

    def measure_and_record(rooms: int) -> Report:
        nonlocal longest_s
        started_s = time.perf_counter()
        if loads and started_s + 2 * longest_s > deadline_s:  # twice the rooms may take twice as long
            raise _OutOfTime
        loads.append(measure(server, room, rooms, 1 if options.rehearse else _RUNS))
        longest_s = max(longest_s, time.perf_counter() - started_s)
        part.record(limit_ms=limit_ms, most_rooms=most_so_far(), search_finished=False, loads=loads)
        return loads[-1]

    with suppress(_OutOfTime):
        find_most_rooms(measure_and_record, limit_ms, _REHEARSED_ROOMS if options.rehearse else MOST_ROOMS)
        part.record(search_finished=True)
    require_complete(loads[0])
    return most_so_far()


def _eager_frame_sets_per_s(room: Room, device: torch.device) -> float:
    """The same networks at the same cadence, a frame at a time, with OpenCV's decoder and no other stage."""
    networks = {detector.name: TorchGraph(detector.graph(), device) for detector in (BODY, HAND)}
    matrix = Crop.whole(room.cameras[0].size_px).unit_to_image

    def play(frame_sets: list[bytes]) -> None:
        for index, frame_set in enumerate(map(pb.FrameSet.FromString, frame_sets)):
            for frame in frame_set.frames:
                image = cv2.imdecode(np.frombuffer(frame.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
                due = [HAND] if frame.camera < 2 else []
                if index % 3 == 0:
                    due.append(BODY)
                for detector in due:
                    crop = warp_crop(np.asarray(image, np.uint8), matrix, detector.size_px, False)
                    for values in networks[detector.name](torch.from_numpy(crop[None]).to(device)).values():
                        values.cpu()

    play(room.frame_sets[:_WARM_UP_SETS])
    started_s = time.perf_counter()
    play(room.frame_sets)
    return len(room.frame_sets) / (time.perf_counter() - started_s)
