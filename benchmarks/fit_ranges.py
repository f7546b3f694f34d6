"""Measures, on our renders, the range of each tensor of the hand network that a CPU keeps in eight bits.

python -m benchmarks.fit_ranges FOOTAGE_FOLDER

The folder is one that `aratlive rebuild --footage` kept. The first layers stay in fp32 because they move the
points, and the last because they move the 3D shape. In eight bits the body network is a fifth faster, and
its shape moves by a centimetre, so it is left alone.
"""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import onnx
import simplejpeg

from aratlive.edge_client.sources.recording import Recording
from aratlive.kernels.crop import warp_crop
from aratlive.models.arrays import Pixels
from aratlive.models.perception.crops import hand_crop
from aratlive.models.perception.detector_store import HAND, RANGES_FILE
from aratlive.models.runtime.ort import open_session, run_named
from aratlive.training.footage import read_footage

_QUANTISED = slice(9, 54)  # of the layers' outputs
_TRIALS, _FRAMES = slice(0, 200, 5), (10, 100, 20)


def hand_crops(folder: Path) -> Iterator[Pixels]:
    for trial in sorted(folder.iterdir())[_TRIALS]:
        moments = zip(Recording(trial).frame_sets(), read_footage(trial).observations, strict=False)
        for frame_set, seen in islice(moments, *_FRAMES):
            for frame, view in zip(frame_set.frames, seen.views, strict=False):
                if view.hand:
                    square = hand_crop(view.hand.points_px).unit_to_image
                    yield warp_crop(simplejpeg.decode_jpeg(frame.jpeg), square, HAND.size_px, HAND.pad_black)


def main(folder: str) -> None:
    model = onnx.load_from_string(HAND.graph())
    clipped = {node.input[0] for node in model.graph.node if node.op_type == "Clip"}
    layers = [node.output[0] for node in model.graph.node if node.op_type in ("Conv", "Clip", "Add")]
    ranges = dict.fromkeys([name for name in layers if name not in clipped][_QUANTISED], (0.0, 0.0))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in ranges)
    session = open_session(model.SerializeToString())
    for crop in hand_crops(Path(folder)):
        found = run_named(session, {"crops": crop[None]})
        for name, (low, high) in ranges.items():
            ranges[name] = (
                min(low, round(float(found[name].min()), 1)),
                max(high, round(float(found[name].max()), 1)),
            )
    RANGES_FILE.write_text(json.dumps({HAND.name: ranges}) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
