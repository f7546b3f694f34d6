"""The most rooms that one GPU serves within a limit, beside the same networks in eager torch."""

import time
from contextlib import suppress

from aratlive.edge_client.local_server import RunningServer
from aratlive.study.bench.measure import MOST_ROOMS, Report, find_most_rooms, measure, meets
from aratlive.study.bench.room import Room

from .eager import eager_frame_sets_per_s
from .options import Options
from .results import Part, Results
from .serving import require_complete, serving
from .trials import standard_room

_LIMIT_MS, _RUNS = 50, 3
_REHEARSED_LIMIT_MS, _REHEARSED_ROOMS = 60_000, 9  # enough rooms for the load to need a second process
_FRAME_RATE_HZ = 30
_RESERVE_S = 90  # of the step's time, for stopping the server and for the eager baseline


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
        rate_hz = eager_frame_sets_per_s(room, options.device, options.processes)
        part.record(processes=options.processes, frame_sets_per_s=round(rate_hz, 1))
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
