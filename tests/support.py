"""Recordings and helpers that several test files use."""

import json
import subprocess
import sys
import uuid
from ctypes.util import find_library
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from aratlive.edge_client.client import ServerError, start_message
from aratlive.edge_client.demo import DEMO_TRIAL
from aratlive.edge_client.sources.landmarks_only import LandmarksOnly
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.geometry.camera import Camera
from aratlive.models.runtime.frames import encode_jpeg
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

ROOT = Path(__file__).parents[1]
RENDERED = {path.name: path for path in sorted((ROOT / "tests/data/rendered").iterdir())} | {
    "trunk-lean": DEMO_TRIAL
}
ARATLIVE = [sys.executable, "-m", "aratlive.cli"]
needs_egl = pytest.mark.skipif(
    not find_library("EGL"), reason="rendering needs EGL: see docs/virtual-patient.md"
)


def shared_file(relative):
    path = ROOT.parent / "shared/data" / relative
    if not path.exists():
        pytest.skip("needs third-party data in ../shared/data")
    return path


def shared_video(relative):
    return shared_file(f"video/{relative}")


def truth_of(name):
    return json.loads((RENDERED[name] / "truth.json").read_text())


def run_cli(*arguments, timeout=400, **options):
    command = [*ARATLIVE, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, stdin=subprocess.DEVNULL, **options
    )


def read_video(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def write_video(path, images, times_s=None, rotation_deg=0, **container_options):
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "ultrafast", "crf": "16"})
        stream.height, stream.width = images[0].shape[:2]
        stream.codec_context.time_base = Fraction(1, 3000)
        if rotation_deg:
            stream.set_display_rotation(rotation_deg)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts = round(3000 * (times_s[index] if times_s else index / 30))
            frame.time_base = Fraction(1, 3000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def camera_at(position_m, name="camera", **lens):
    """Looks at the origin, with the world's z up."""
    position_m = np.array(position_m, float)
    ahead = -position_m / np.linalg.norm(position_m)
    right = np.cross(ahead, [0, 0, 1.0])
    right /= np.linalg.norm(right)
    rotation = np.array([right, np.cross(ahead, right), ahead])
    matrix = np.array([[600.0, 0, 320], [0, 600, 240], [0, 0, 1]])
    return Camera(name, (640, 480), matrix, rotation=rotation, translation_m=-rotation @ position_m, **lens)


def reason_codes(assessment):
    return {pb.Reason.Name(reason.code).removeprefix("REASON_") for reason in assessment.reasons}


def score_of(estimate):
    return estimate.score if estimate.HasField("score") else None


class Scripted:
    """A source that sends the given frame sets and then ends."""

    def __init__(self, cameras, frame_sets, reason=pb.END_REASON_ATTEMPT_OVER):
        self.cameras, self.frame_sets, self.reason = cameras, frame_sets, reason

    def steps(self):
        yield from self.frame_sets
        yield pb.End(reason=self.reason)

    def task_completed(self):
        pass


def tiny_backbone(kind, folder):
    """A small random model, saved as its makers' own are."""
    from transformers import AutoConfig, AutoModel

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    video = {"image_size": 64, "num_frames": 4} if kind == "videomae" else {}
    AutoModel.from_config(AutoConfig.for_model(kind, **sizes, **video)).save_pretrained(folder / kind)
    return folder / kind


def as_points(name, detectors, bundle):
    """A rendered trial as a landmarks-only stream: its start, and its steps."""
    truth = truth_of(name)
    source = LandmarksOnly(Recording(RENDERED[name]), truth["item"], truth["side"], detectors, bundle)
    return start_message(source, truth["item"], truth["side"]), list(source.steps())


def send(client, trial, **changes):
    """Sends a start and its steps, under a new id unless one is given. Gives the assessment."""
    start = pb.Start.FromString(trial[0].SerializeToString())
    start.MergeFrom(pb.Start(**{"trial_id": str(uuid.uuid4())} | changes))
    return list(client.stream(start, trial[1], lambda: None))[-1].assessment


def without_id(assessment):
    copy = pb.Assessment.FromString(assessment.SerializeToString())
    copy.ClearField("trial_id")
    return copy


def ask(client, method, **fields):
    return client.call(getattr(client.records, method), getattr(rpb, f"{method}Request")(**fields))


def refusal(function, *arguments, **options):
    with pytest.raises(ServerError) as raised:
        function(*arguments, **options)
    return raised.value.code.name


def new_visit(client, code=None, **fields):
    patient = ask(client, "CreatePatient", code=code or uuid.uuid4().hex).patient
    return ask(client, "CreateVisit", patient_id=patient.id, **fields).visit


def black_trial(count=3, image=None):
    """The quickest trial that has frames."""
    jpeg = encode_jpeg(np.zeros((48, 64, 3), np.uint8) if image is None else image, "RGB")
    start = pb.Start(
        item="ball", side=pb.SIDE_LEFT, cameras=[pb.Camera(name="side", width_px=64, height_px=48)]
    )
    frame_sets = [pb.FrameSet(time_s=5 + n / 30, frames=[pb.Frame(jpeg=jpeg)]) for n in range(count)]
    return start, [*frame_sets, pb.End(reason=pb.END_REASON_ATTEMPT_OVER)]


def performed(item, score, **fields):
    return rpb.Entry(side=pb.SIDE_RIGHT, item=item, kind=rpb.ENTRY_KIND_PERFORMED, score=score, **fields)


def update(client, visit, *entries, **fields):
    return ask(client, "UpdateVisit", visit_id=visit.id, entries=entries, **fields).visit


def totals(visit):
    return {total.name: (total.low, total.high) for total in visit.totals}
