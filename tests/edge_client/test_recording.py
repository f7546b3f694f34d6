import re
import shutil

import numpy as np
import pytest
import simplejpeg

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.errors import InputError
from tests.support import RENDERED, write_video

NOISE = list(np.random.default_rng(0).integers(0, 256, (90, 48, 64, 3), np.uint8))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RENDERED["normal"], tmp_path / "trial")


def edit_calibration(folder, edit):
    path = folder / "calibration.toml"
    path.write_bytes(edit(path.read_text()).encode())


def in_millimetres(text):
    def scaled(match):
        return f"translation = {[1000 * float(value) for value in match[1].split(',')]}"

    return re.sub(r"translation = \[(.*)\]", scaled, text)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace('"top"', '"Top "').replace("[640, 480]", "[640.0, 480.0]"),
        lambda text: in_millimetres(text) + '[metadata]\nunits = "mm"\nadjusted = false\n',
    ],
)
def test_a_calibration_as_people_save_it_reads_the_same(folder, edit):
    edit_calibration(folder, edit)
    (folder / "._top.mp4").write_bytes(b"a Mac's resource fork")
    for found, clean in zip(Recording(folder).cameras, Recording(RENDERED["normal"]).cameras, strict=True):
        assert found.calibrated
        np.testing.assert_allclose(found.position_m, clean.position_m)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text.replace('"top"', '"ceiling"'), "no camera named 'top'"),
        (lambda text: text.replace("[640, 480]", "[1280, 720]"), "is for 1280x720"),
        (lambda text: text.replace("rotation =", "turn ="), "rotation: Field required"),
        (lambda text: text.replace('"top"', '"ipsilateral"'), "two cameras named"),
        (lambda text: text[:100], "Cannot read"),
        (lambda text: "", "It has: none"),
        (in_millimetres, 'units = "mm"'),
    ],
)
def test_a_calibration_that_does_not_match_is_refused(folder, edit, cause):
    edit_calibration(folder, edit)
    with pytest.raises(InputError, match=re.escape(cause)):
        Recording(folder)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no video files"):
        Recording(tmp_path)


@pytest.mark.parametrize(("name", "options"), [("cut.mp4", {"movflags": "faststart"}), ("cut.mkv", {})])
def test_a_file_cut_short_gets_an_error_not_a_score(client, tmp_path, name, options):
    path = write_video(tmp_path / name, NOISE, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        list(client.assess(Recording(path), "ball", "left"))


def test_uneven_timestamps_are_kept_and_a_fast_camera_is_thinned(tmp_path):
    times_s = [0, 0.04, 0.05, 0.1, 0.3, 0.31, 0.35]
    recording = Recording(write_video(tmp_path / "uneven.mkv", NOISE[:7], times_s))
    assert [frame_set.time_s for frame_set in recording.frame_sets()] == pytest.approx(
        [0, 0.04, 0.1, 0.3, 0.35]
    )


def test_a_rotation_flag_is_honoured(tmp_path):
    bright_on_the_right = np.zeros((48, 64, 3), np.uint8)
    bright_on_the_right[:, 32:] = 255
    recording = Recording(write_video(tmp_path / "phone.mp4", [bright_on_the_right] * 3, rotation_deg=90))
    image = simplejpeg.decode_jpeg(next(recording.frame_sets()).frames[0].jpeg)
    assert recording.cameras[0].size_px == (48, 64)
    assert image[:28].min() > 200, "turned anticlockwise, the right is on top"
