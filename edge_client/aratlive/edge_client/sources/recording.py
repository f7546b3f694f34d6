"""A trial on disk: one video, or a folder with a video for each view."""

import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from aratlive.edge_client.sources.calibration_file import cameras_for
from aratlive.edge_client.sources.synchronize import synchronize
from aratlive.edge_client.sources.video_file import frame_size_px, read_shots
from aratlive.models.errors import InputError
from aratlive.v1 import assessment_pb2 as pb

_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".gif")
_CALIBRATION_NAMES = ("calibration.toml", "camera_array.toml")
_MAX_NAME_CHARACTERS = 64


class Recording:
    """The views must start at the same moment. With `realtime`, frames come at their recorded pace.

    Frames are JPEGs, unless `pass_through` lets a file's own H.264 or HEVC through.
    """

    def __init__(
        self,
        path: str | Path,
        realtime: bool = False,
        mirrored: Collection[str] = (),
        use_calibration: bool = True,
        pass_through: bool = False,
    ) -> None:
        path = Path(path)
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        self._realtime, self._pass_through = realtime, pass_through
        self.videos, calibration = _list_folder(path) if path.is_dir() else ([path], None)
        names = [video.stem[:_MAX_NAME_CHARACTERS] for video in self.videos]
        if len({name.casefold() for name in names}) < len(names):
            raise InputError(f"Two videos in {path} have the same name. Keep one for each view.")
        self.cameras = cameras_for(
            dict(zip(names, map(frame_size_px, self.videos), strict=True)),
            calibration if use_calibration else None,
            mirrored,
        )

    def frame_sets(self) -> Iterator[pb.FrameSet]:
        return synchronize([read_shots(video, self._pass_through) for video in self.videos])

    def steps(self) -> Iterator[pb.FrameSet | pb.End]:
        yield from paced(self.frame_sets(), time.perf_counter()) if self._realtime else self.frame_sets()
        yield pb.End(reason=pb.END_REASON_ATTEMPT_OVER)

    def task_completed(self) -> None:
        """A file is played to its end, since a better attempt may follow."""


def paced(frame_sets: Iterable[pb.FrameSet], started_s: float) -> Iterator[pb.FrameSet]:
    """Holds each set until its time has passed since `started_s`, on `time.perf_counter`."""
    for frame_set in frame_sets:
        time.sleep(max(started_s + frame_set.time_s - time.perf_counter(), 0))
        yield frame_set


def _list_folder(folder: Path) -> tuple[list[Path], Path | None]:
    files = sorted(path for path in folder.iterdir() if not path.name.startswith(".") and not path.is_dir())
    videos = [path for path in files if path.suffix.lower() in _VIDEO_SUFFIXES]
    if not videos:
        raise InputError(f"{folder} has no video files ({' '.join(_VIDEO_SUFFIXES)}).")
    return videos, next((path for path in files if path.name.lower() in _CALIBRATION_NAMES), None)
