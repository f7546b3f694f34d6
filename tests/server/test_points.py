"""What a tracker in the room knows of its pictures and its object survives the wire."""

import numpy as np
import pytest

from aratlive.edge_client.sources.landmarks_only import point_set
from aratlive.models.errors import InputError
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.landmarks import ViewLandmarks
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.view_state import CameraMotion, PictureFault, ViewState
from aratlive.server.rpc.points import parse_points
from aratlive.v1 import assessment_pb2 as pb

CAMERAS = [Camera.uncalibrated("side", (640, 480))]


def sent(**fields):
    return parse_points(point_set(Observation(0, [ViewLandmarks()], frozenset([0]), **fields)), 0, CAMERAS)


@pytest.mark.parametrize("measured", [(None, None), (0.05, 0.0), (None, -80.0)])
def test_the_object_s_size_and_tilt(measured):
    detection = sent(
        detection=ObjectDetection({0: np.array([5.0, 6])}, {}, False, False, *measured)
    ).detection
    assert (detection.size_m, detection.tilt_deg) == measured


@pytest.mark.parametrize("fault", [None, *PictureFault])
def test_a_view_s_fault_and_movement(fault):
    matrix = np.array([[0.99, -0.1, 20], [0.1, 0.99, -5]])
    state = sent(states={0: ViewState(fault, 0.5 if fault else 0, CameraMotion(matrix))}).states[0]
    assert (state.fault, state.fault_duration_s) == (fault, 0.5 if fault else 0)
    assert state.motion.matrix == pytest.approx(matrix)


@pytest.mark.parametrize(
    "message",
    [
        pb.PointSet(object_size_m=-1),
        pb.PointSet(object_tilt_deg=float("nan")),
        pb.PointSet(views=[pb.ViewPoints(fault=99)]),
        pb.PointSet(views=[pb.ViewPoints(fault_duration_s=float("nan"))]),
        pb.PointSet(views=[pb.ViewPoints(camera_motion=[0, 0, 0, 0])]),
        pb.PointSet(views=[pb.ViewPoints(camera_motion=[1, 0])]),
    ],
)
def test_nonsense_is_refused(message):
    with pytest.raises(InputError):
        parse_points(message, 0, CAMERAS)
