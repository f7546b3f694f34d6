"""The picture checks, on drawn scenes whose movement is known."""

import cv2
import numpy as np
import pytest

from aratlive.models.perception.crops import Crop
from aratlive.models.perception.picture_check import PictureCheck, usable_pictures
from aratlive.models.perception.steadied import SteadiedPicture
from aratlive.models.perception.view_state import CameraMotion, PictureFault

SIZE_PX = (640, 480)


def draw_room(seed=0):
    rng, image = np.random.default_rng(seed), np.full((480, 640, 3), 120, np.uint8)
    for _ in range(40):
        corner = rng.integers([0, 0], SIZE_PX)
        opposite = corner + rng.integers(20, 120, 2)
        cv2.rectangle(image, corner.tolist(), opposite.tolist(), [int(rng.integers(30, 230))] * 3, -1)
    return cv2.GaussianBlur(image, (0, 0), 1)


ROOM = draw_room()


def with_hand(x_px, image=ROOM):
    return cv2.circle(image.copy(), (int(x_px), 240), 40, (255, 255, 255), -1)


def turned(degrees, x_px, y_px):
    return cv2.getRotationMatrix2D((320, 240), degrees, 1) + np.array([[0, 0, x_px], [0, 0, y_px]])


def filmed(matrix, image=ROOM):
    return cv2.warpAffine(image, matrix, SIZE_PX, borderMode=cv2.BORDER_REPLICATE)


def states_of(*views):
    check = PictureCheck()
    return [check.step(n / 30, dict(enumerate(images))) for n, images in enumerate(zip(*views, strict=True))]


def faults_of(images):
    return [states[0].fault for states in states_of(images)]


def sweep(count):
    return [with_hand(50 + 8 * n) for n in range(count)]


def test_a_picture_that_stops_in_mid_movement_is_frozen_from_that_moment():
    state = states_of(sweep(10) + sweep(10)[-1:] * 15)[-1][0]
    assert (state.fault, state.fault_duration_s) == (PictureFault.FROZEN, pytest.approx(0.5))


def test_repeated_frames_and_a_second_at_rest_are_no_fault():
    stuttering = [image for image in sweep(10) for _ in range(3)]
    assert not any(faults_of(stuttering))
    assert not any(faults_of([with_hand(50)] * 35 + [with_hand(50 + n) for n in range(5)]))


def test_key_frames_do_not_hide_a_freeze_but_a_live_camera_s_noise_is_not_one():
    rng = np.random.default_rng(0)
    redrawn = [cv2.add(ROOM, rng.integers(0, 12, ROOM.shape, np.uint8)) for _ in range(4)]
    assert faults_of([redrawn[n // 15] for n in range(60)])[-1] is PictureFault.UNCHANGING
    assert not any(faults_of([redrawn[n % 4] for n in range(60)]))


def test_a_still_spell_that_ends_with_a_jump_was_a_freeze():
    state = states_of([with_hand(50)] * 19 + [with_hand(300)])[-1][0]
    assert (state.fault, state.fault_duration_s) == (PictureFault.FROZEN, pytest.approx(0.6))


def test_a_view_that_misses_what_another_sees_is_dropped_alone():
    live = sweep(10)
    states = states_of([ROOM] * 10, live)[-1]
    assert states[0].fault is PictureFault.FROZEN
    assert list(usable_pictures({0: ROOM, 1: live[-1]}, states)) == [1]


@pytest.mark.parametrize(("gain", "fault"), [(0.08, PictureFault.DARK), (0.4, None)])
def test_darkness_is_refused_and_dim_light_is_not(gain, fault):
    assert faults_of([(ROOM * gain).astype(np.uint8)]) == [fault]


@pytest.mark.parametrize("matrix", [turned(0, 3, 0), turned(0, -45, 20), turned(3, 10, 5), turned(0, 120, 0)])
def test_a_knock_is_measured_to_a_pixel_and_slicing_undoes_it(matrix):
    knocked = filmed(matrix)
    states = states_of([ROOM, knocked])[-1]
    points_px = np.array([[160.0, 120], [480, 360]])
    assert states[0].motion.to_present(points_px) == pytest.approx(
        CameraMotion(matrix).to_present(points_px), abs=1
    )
    picture = usable_pictures({0: knocked}, states)[0]
    for window in np.s_[100:300, 150:400], np.s_[101:300:3, 150:400:3]:
        assert cv2.absdiff(picture[window], ROOM[window].copy()).mean() < 2


def test_a_large_patient_who_leans_is_not_a_moved_camera():
    def leaning(x_px):
        image = ROOM.copy()
        image[60:, 150 + x_px : 480 + x_px] = draw_room(1)[60:, 150:480]
        return image

    images = [leaning(x_px) for x_px in range(0, 40, 4)]
    states = states_of(images)
    assert not any(state[0].motion or state[0].fault for state in states)
    assert usable_pictures({0: images[-1]}, states[-1])[0] is images[-1]


@pytest.mark.parametrize("camera_moves", [False, True])
def test_over_a_bare_floor_its_faint_grain_tells_a_lean_from_a_knock(camera_moves):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 45, ROOM.shape[:2]), (0, 0), 4)
    floor = np.repeat((120 + grain).astype(np.uint8)[..., None], 3, axis=2)

    def seated(x_px):
        image = floor.copy()
        image[50:430, 110 + x_px : 510 + x_px] = ROOM[50:430, 110:510]
        return image

    later = filmed(turned(0, 12, 0), seated(0)) if camera_moves else seated(12)
    assert (states_of([seated(0), later])[-1][0].motion is not None) == camera_moves


def test_a_camera_that_turns_away_is_dropped():
    assert faults_of([ROOM, draw_room(2)])[-1] is PictureFault.BACKGROUND_LOST
    panning = [filmed(turned(0, x_px, 0)) for x_px in range(0, 200, 20)]
    assert faults_of(panning)[-1] is PictureFault.MOVED_TOO_FAR


def test_a_crop_shows_the_same_place_after_the_camera_moved():
    motion, crop = CameraMotion(turned(10, 30, -5)), Crop(np.array([200.0, 150]), 80, np.array([0.6, -0.8]))
    corners, present = np.array([[0.0, 0], [1, 0], [1, 1]]), crop.in_present_frame(motion)
    assert present.to_image(corners) == pytest.approx(motion.to_present(crop.to_image(corners)))
    assert present.in_first_frame(motion).to_image(corners) == pytest.approx(crop.to_image(corners))


@pytest.mark.parametrize("window", [np.s_[:, :], np.s_[470:900, 630:], np.s_[5:5, 0:9], np.s_[::7, ::7]])
def test_a_steadied_window_has_the_shape_of_a_plain_one(window):
    assert SteadiedPicture(ROOM, CameraMotion(turned(2, 60, 60)))[window].shape == ROOM[window].shape
