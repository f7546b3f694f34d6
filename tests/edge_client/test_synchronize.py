from hypothesis import given
from hypothesis import strategies as st

from aratlive.edge_client.sources.synchronize import MAX_SKEW_S, Shot, synchronize


def stream(times_s):
    return iter([time_s and Shot(time_s, repr(time_s).encode()) for time_s in times_s])


def cameras_of(frame_sets):
    return [[frame.camera for frame in frame_set.frames] for frame_set in frame_sets]


@given(st.lists(st.floats(0, 1 / 30), min_size=2, max_size=4))
def test_free_running_cameras_give_full_sets_within_half_a_frame(offsets_s):
    frame_sets = list(synchronize([stream([1 + offset + i / 30 for i in range(30)]) for offset in offsets_s]))
    assert sum(len(frame_set.frames) == len(offsets_s) for frame_set in frame_sets) >= 28
    assert all(abs(float(f.jpeg) - s.time_s) < MAX_SKEW_S for s in frame_sets for f in s.frames)
    assert [s.time_s for s in frame_sets] == sorted({s.time_s for s in frame_sets})


def test_a_dropped_frame_leaves_out_only_its_own_camera():
    assert cameras_of(synchronize([stream([1, 3]), stream([1, 2, 3, 4])])) == [[0, 1], [1], [0, 1], [1]]


def test_a_silent_camera_holds_nobody_up_and_its_stale_frames_are_skipped():
    assert cameras_of(synchronize([stream([1, 2, 3, 4]), stream([1, None, None, 2, 4])])) == [
        [0, 1],
        [0],
        [0],
        [0, 1],
    ]
