"""Open-loop load: every frame set is sent when it is due, and every delay counts from then."""

import math
import multiprocessing
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client, ServerError
from aratlive.study.bench.room import Replay, Room
from aratlive.v1 import assessment_pb2 as pb

_ROOMS_A_PROCESS = 8
_BETWEEN_TRIALS_S, _LEAD_S, _PROCESS_LEAD_S = 0.3, 0.2, 4.0


@dataclass
class TrialTimes:
    delays_s: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    stages_s: Counter[str] = field(default_factory=Counter)
    score: int | None = None
    error: str = ""


def _play(access: Access, room: Room, start_s: float, record: bool) -> TrialTimes:
    """`start_s` is on `time.perf_counter`."""
    times, ack, last_s = TrialTimes(), pb.Ack(), room.times_s[-1]
    time.sleep(max(start_s - _LEAD_S - time.perf_counter(), 0))
    try:
        with Client(access, max_in_flight=len(room.times_s) + 1) as client:
            for event in client.assess(
                Replay(room, start_s), room.item, room.side, stage_times=True, record=record
            ):
                now_s, phase = time.perf_counter() - start_s, event.phase_scored
                if event.HasField("ack"):
                    ack = event.ack
                    times.delays_s["capture_to_ack"].append(now_s - ack.time_s)
                    times.delays_s["last_second"] += [now_s - ack.time_s] * (ack.time_s >= last_s - 1)
                elif event.HasField("phase_scored") and (phase.occurrence, phase.revision) == (1, 0):
                    end_s = room.true_ends_s.get(pb.Phase.Name(phase.phase), phase.end_s)
                    times.delays_s["phase_end_to_score"].append(now_s - end_s)
                elif event.HasField("assessment"):
                    times.delays_s["end_to_assessment"].append(now_s - last_s)
                    times.score = (
                        event.assessment.task.score if event.assessment.task.HasField("score") else None
                    )
    except ServerError as error:
        times.error = str(error)
    times.stages_s.update({stage.stage: stage.total_s for stage in ack.stage_times})
    return times


def _play_all(access: Access, room: Room, starts_s: list[float], record: bool) -> list[TrialTimes]:
    """`starts_s` is on the wall clock, which is the one that processes share. A late trial delays no
    other."""
    offset_s = time.perf_counter() - time.time()
    with ThreadPoolExecutor(4 * _ROOMS_A_PROCESS) as pool:
        return list(
            pool.map(lambda start_s: _play(access, room, start_s + offset_s, record), sorted(starts_s))
        )


def run_rooms(access: Access, room: Room, rooms: int, runs: int, record: bool) -> list[TrialTimes]:
    """The rooms' trials start evenly spread, as nothing keeps a hospital's rooms in step."""
    period_s, processes = room.times_s[-1] + _BETWEEN_TRIALS_S, math.ceil(rooms / _ROOMS_A_PROCESS)
    first_s = time.time() + (_LEAD_S if processes == 1 else _PROCESS_LEAD_S)
    starts_s = [first_s + period_s * index / rooms for index in range(rooms * runs)]
    if processes == 1:
        return _play_all(access, room, starts_s, record)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        shares = [
            pool.submit(_play_all, access, room, starts_s[n::processes], record) for n in range(processes)
        ]
        return list(chain.from_iterable(share.result() for share in shares))
