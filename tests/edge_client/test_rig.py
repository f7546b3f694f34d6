import subprocess
import sys
import tomllib

import cv2
import numpy as np
import pytest
import tomli_w

from aratlive.edge_client.rig.board import Board
from aratlive.edge_client.rig.scenery import save_scenery, shift_px
from aratlive.edge_client.sources.calibration_file import cameras_for
from aratlive.edge_client.sources.rig_config import load_rig
from aratlive.models.errors import InputError
from tests.support import RENDERED, ROOT, camera_at, read_video, run_cli, shared_video, write_video

RIG = """calibration = "cal.toml"
[cameras.window]
device = "/dev/v4l/by-id/one"
place = " Left"
[cameras.right]
device = "rtsp://admin:hunter2@127.0.0.1/stream"
"""


def test_which_camera_is_ipsilateral_follows_the_arm(tmp_path):
    (tmp_path / "rig.toml").write_text(RIG)
    rig = load_rig(tmp_path / "rig.toml")
    assert rig.calibration == tmp_path / "cal.toml"
    assert [rig.view(name, side) for side in ("left", "right") for name in rig.cameras] == [
        "ipsilateral",
        "contralateral",
        "contralateral",
        "ipsilateral",
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("place", "palce", "cameras.window.palce: Extra inputs"),
        ("/dev/v4l/by-id/one", "/dev/video2", "numbers swap at a reboot"),
        ("cameras.right", "cameras.WINDOW", "same name"),
        ('device = "rtsp', 'size = "rtsp', "cameras.right.device: Field required"),
    ],
)
def test_a_wrong_rig_is_refused_without_quoting_a_password(tmp_path, old, new, cause):
    (tmp_path / "rig.toml").write_text(RIG.replace(old, new))
    with pytest.raises(InputError, match=cause) as raised:
        load_rig(tmp_path / "rig.toml")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("dialect", ["pose2sim", "caliscope", "freemocap"])
def test_each_dialect_gives_the_same_cameras(tmp_path, dialect):
    anipose = tomllib.loads((RENDERED["normal"] / "calibration.toml").read_text())
    tables = [
        table | {"name": f"cam_{n}"} for n, table in enumerate(t for t in anipose.values() if "matrix" in t)
    ]
    documents = {
        "anipose": {f"cam_{n}": table for n, table in enumerate(tables)},
        "pose2sim": {
            f"int_{t['name']}_img": t | {"size": [640.0, 480.0], "distortions": [0.0] * 4, "fisheye": False}
            for t in tables
        }
        | {"metadata": {"adjusted": False, "error": 0.0}},
        "freemocap": {t["name"]: t | {"translation": [1000 * x for x in t["translation"]]} for t in tables}
        | {"metadata": {"units": "mm"}},
        "caliscope": {
            "cameras": {
                str(n): {k: v for k, v in t.items() if k != "name"}
                | {"cam_id": n, "rotation": cv2.Rodrigues(np.array(t["rotation"]))[0].tolist()}
                for n, t in enumerate(tables)
            }
            | {"9": {"cam_id": 9, "size": [640, 480]}}
        },
    }
    found = []
    for name in ("anipose", dialect):
        (tmp_path / "c.toml").write_text(tomli_w.dumps(documents[name]))
        cameras = cameras_for({table["name"]: (640, 480) for table in tables}, tmp_path / "c.toml")
        found.append([camera.project(np.array([[0.1, 0.2, 0.5]])) for camera in cameras])
    np.testing.assert_allclose(*found, atol=1e-6)


def test_calibrating_filmed_boards_recovers_the_cameras(tmp_path):
    board, rng = Board(), np.random.default_rng(0)
    cameras = [
        camera_at(position, f"c{n}") for n, position in enumerate([(0.6, 0.25, 0.1), (0.6, -0.25, 0.2)])
    ]
    printed = np.pad(
        cv2.resize(board.picture(), (192, 240), interpolation=cv2.INTER_AREA), 20, constant_values=255
    )
    sheet_px, films = np.array([[0, 0], [232, 0], [232, 280], [0, 280.0]]) - 0.5, [[], []]
    for _ in range(24):
        flat_m = np.column_stack([np.zeros(4), (sheet_px - [116, 140]) / 1000 * [1, -1]])
        corners_m = flat_m @ cv2.Rodrigues(rng.normal(0, 0.25, 3))[0] + rng.normal(0, 0.04, 3)
        for camera, film in zip(cameras, films, strict=True):
            warp = cv2.getPerspectiveTransform(sheet_px.astype("f"), camera.project(corners_m).astype("f"))
            film.append(np.dstack([cv2.warpPerspective(printed, warp, (640, 480), borderValue=120)] * 3))
    (tmp_path / "films").mkdir()
    for camera, film in zip(cameras, films, strict=True):
        write_video(tmp_path / f"films/{camera.name}.mp4", film, [n / 5 for n in range(24)])
    (tmp_path / "c.toml").write_text("the earlier one")
    result = run_cli("calibrate", tmp_path / "films", "--out", tmp_path / "c.toml")
    assert "The calibration is good" in result.stdout, result.stderr
    first, second = cameras_for({"c0": (640, 480), "c1": (640, 480)}, tmp_path / "c.toml")
    assert np.linalg.norm(first.position_m - second.position_m) == pytest.approx(
        np.hypot(0.5, 0.1), abs=0.005
    )
    assert first.focal_px == pytest.approx(600, rel=0.02)
    assert (tmp_path / "c.old-1.toml").read_text() == "the earlier one"
    write_video(tmp_path / "films/c1.mp4", films[1][::-1], [n / 5 for n in range(24)])
    result = run_cli("calibrate", tmp_path / "films", "--out", tmp_path / "poor.toml")
    assert (
        "The calibration is poor" in result.stdout,
        result.returncode,
        (tmp_path / "poor.toml").exists(),
    ) == (True, 1, False)


def test_calibrating_four_real_webcams(tmp_path):
    result = run_cli("calibrate", shared_video("four-camera-seated-charuco"), "--out", tmp_path / "c.toml")
    assert "The calibration is good" in result.stdout, result.stdout + result.stderr
    figures = tomllib.loads((tmp_path / "c.toml").read_text())["metadata"]
    assert figures["error_px"] <= 1.2
    assert figures["square_m"] == pytest.approx(0.054, abs=0.001)


def test_the_board_prints_at_its_true_size(tmp_path):
    assert run_cli("calibrate", "--print", tmp_path / "board.svg", "--square-mm", 60).returncode == 0
    assert 'width="240mm" height="300mm"' in (tmp_path / "board.svg").read_text()


def test_a_knocked_camera_is_noticed_from_the_room(tmp_path):
    greys = [
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        for image in read_video(RENDERED["normal"] / "ipsilateral.mp4")
    ]
    save_scenery(tmp_path / "c.toml", {"Side": greys})
    assert shift_px(tmp_path / "c.toml", "side", greys[:20]) < 1
    assert shift_px(tmp_path / "c.toml", "side", np.roll(greys[:20], 7, axis=2)) == pytest.approx(7, abs=1)
    assert shift_px(tmp_path / "c.toml", "side", [np.zeros_like(greys[0])]) is None


def test_damaged_files_get_clear_errors_within_a_memory_cap(tmp_path):
    command = [sys.executable, "-m", "tests.edge_client.fuzz_files", tmp_path, "400"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=180)
    assert result.stdout == "survived\n", result.stderr
