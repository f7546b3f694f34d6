"""The baseline: our networks at our cadence in eager torch, with OpenCV's decoder and no other stage."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier

import cv2
import numpy as np
import torch

from aratlive.kernels.crop import warp_crop
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.detector_store import BODY, HAND
from aratlive.models.runtime.torch_graph import TorchGraph
from aratlive.study.bench.room import Room
from aratlive.v1 import assessment_pb2 as pb

_WARM_UP_SETS, _LOADING_S = 4, 120
_HAND_PERIOD_SETS, _BODY_PERIOD_SETS, _HAND_VIEWS = 2, 4, 2


def eager_frame_sets_per_s(room: Room, device: str, processes: int) -> float:
    """Of all the processes together, each playing the room as fast as it can."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        loaded = manager.Barrier(processes, timeout=_LOADING_S)
        plays = [pool.submit(_seconds_to_play, room, device, loaded) for _ in range(processes)]
        return processes * len(room.messages) / max(play.result() for play in plays)


def _seconds_to_play(room: Room, device: str, loaded: Barrier) -> float:
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    networks = {
        detector.name: TorchGraph(detector.graph(), torch.device(device)) for detector in (BODY, HAND)
    }
    matrix = Crop.whole(room.cameras[0].size_px).unit_to_image

    def play(messages: list[bytes]) -> None:
        for index in range(0, len(messages), _HAND_PERIOD_SETS):
            for frame in pb.FrameSet.FromString(messages[index]).frames:
                image = cv2.imdecode(np.frombuffer(frame.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
                due = [HAND] if frame.camera < _HAND_VIEWS else []
                if index % _BODY_PERIOD_SETS == 0:
                    due.append(BODY)
                for detector in due:
                    crop = warp_crop(np.asarray(image, np.uint8), matrix, detector.size_px, False)
                    for values in networks[detector.name](torch.from_numpy(crop[None]).to(device)).values():
                        values.cpu()

    play(room.messages[:_WARM_UP_SETS])
    loaded.wait()
    started_s = time.perf_counter()
    play(room.messages)
    return time.perf_counter() - started_s
