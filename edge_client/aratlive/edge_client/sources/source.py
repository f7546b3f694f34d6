"""What the client needs from cameras or a recording."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol

from aratlive.models.geometry.camera import Camera
from aratlive.v1 import assessment_pb2 as pb

SideName = Literal["left", "right"]
Step = pb.FrameSet | pb.PointSet | pb.End


class Source(Protocol):
    @property
    def cameras(self) -> Sequence[Camera]: ...

    def steps(self) -> Iterator[Step]:
        """Frame sets, or else point sets, in order of time, then one end."""

    def task_completed(self) -> None:
        """Called from another thread when the server has seen enough. A live source should then end."""
