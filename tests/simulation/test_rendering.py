import json
import tomllib
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from aratlive.models.geometry.camera import Camera
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.vocabulary import Side
from aratlive.simulation.figure.patient import sample_patient
from aratlive.simulation.figure.performance import perform
from aratlive.simulation.rendering.look import sample_look
from aratlive.simulation.rendering.recording import render_trial
from aratlive.simulation.rendering.renderer import Renderer
from aratlive.simulation.rendering.rig import place_cameras
from tests.support import needs_egl

pytestmark = needs_egl

PATIENT = sample_patient(0, [3])
GREY = (0.6, 0.6, 0.6)
# Nothing else in the room is anywhere near the ball's colour.
LOOK = replace(sample_look(1), ball=(0, 1, 0), table=GREY, lid=GREY, therapist=True, dropped_share=0.1)
LOOK = replace(LOOK, clutter=0, rest_of_kit=False, barrel=0.2)


def greens(picture):
    """Pixel coordinates of the ball."""
    red, green, blue = np.moveaxis(picture[..., :3].astype(int), -1, 0)
    return np.argwhere((green > 90) & (red < green / 3) & (blue < green / 3))[:, ::-1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("trial")
    render_trial(perform(PATIENT, "ball", Side.LEFT, 0, "normal"), LOOK, path)
    return path


def test_the_saved_truth_projects_onto_the_ball_in_the_saved_videos(folder):
    centres_m = np.load(folder / "truth.npz")["object"].astype(float)
    for entry in tomllib.loads((folder / "calibration.toml").read_text()).values():
        camera = Camera(
            entry["name"],
            tuple(entry["size"]),
            np.array(entry["matrix"]),
            np.array(entry["distortions"]),
            rotation=cv2.Rodrigues(np.array(entry["rotation"]))[0],
            translation_m=np.array(entry["translation"]),
        )
        with av.open(str(folder / f"{camera.name}.mp4")) as video:
            *_, last = video.decode(video=0)
        ball_px = greens(last.to_ndarray(format="rgb24"))
        assert np.abs(ball_px.mean(axis=0) - camera.project(centres_m[-1:])[0]).max() < 2


def test_lost_frames_leave_gaps_in_the_timestamps(folder):
    kept = np.load(folder / "truth.npz")["kept"]
    assert kept.mean(axis=1) == pytest.approx(0.9, abs=0.01)
    with av.open(str(folder / "top.mp4")) as video:
        times_s = [frame.time for frame in video.decode(video=0)]
    assert times_s == pytest.approx(np.flatnonzero(kept[1]) / 30, abs=1e-3)


def test_the_truth_is_saved_as_plain_data(folder):
    truth = json.loads((folder / "truth.json").read_text())
    assert (truth["item"], truth["side"], truth["score"]) == ("ball", "left", 3)
    assert list(truth["phases_s"]) == ["IP", "T", "MTR", "PR"]
    arrays = np.load(folder / "truth.npz")
    rise_m = (arrays["object"][-1] - arrays["object"][0]) @ arrays["world_axes"][2]
    assert rise_m == pytest.approx(0.37, abs=1e-4)


def test_pictures_repeat_and_a_new_skin_tone_changes_only_the_skin():
    done = perform(PATIENT, "pour", Side.RIGHT, 0, "spill")

    def picture(skin_tone):
        with Renderer(done, replace(LOOK, skin_tone=skin_tone)) as renderer:
            return renderer.draw(100)[0].astype(int), renderer.cameras[0]

    (light, camera), (dark, _) = picture(0), picture(1)
    np.testing.assert_array_equal(light, picture(0)[0])
    assert (light != dark).any(axis=-1).mean() < 0.05
    column, row = camera.project(done.hand_m[100, 9:10])[0].round().astype(int)
    assert light[row, column, 0] > dark[row, column, 0] + 80


@pytest.mark.parametrize("item", ITEMS, ids=lambda item: item.name)
def test_every_camera_keeps_the_hand_in_its_picture(item):
    done = perform(PATIENT, item.name, Side.RIGHT, 0, "normal")
    for camera in place_cameras(done, LOOK):
        points_px = camera.project(done.hand_m.reshape(-1, 3))
        assert ((points_px > 0) & (points_px < camera.size_px)).all(), camera.name
