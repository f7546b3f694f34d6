"""Small pictures of the patient, kept through a trial for an appearance backbone."""

from dataclasses import dataclass, field

import numpy as np
import simplejpeg

from aratlive.models.arrays import Pixels
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.frame_tracker import Tracked
from aratlive.models.perception.objects.crops import cut, whole_pixel_crop
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state.view_points import choose_views, workspace_m

SIDE_PX = 224
_PERIOD_S, _SIDE_M = 0.13, 1.1


@dataclass
class CropSequence:
    """One view's pictures."""

    times_s: list[float] = field(default_factory=list)
    jpegs: list[bytes] = field(default_factory=list)

    def clip(self, start_s: float, end_s: float, count: int) -> Pixels | None:
        """Evenly spaced pictures, or None if the view was missing then."""
        wanted_s = start_s + (np.arange(count) + 0.5) * (end_s - start_s) / count
        gaps_s = np.abs(np.subtract.outer(wanted_s, self.times_s))
        if gaps_s.min(axis=1, initial=np.inf).max() > 3 * _PERIOD_S:
            return None
        return np.stack([simplejpeg.decode_jpeg(self.jpegs[index]) for index in gaps_s.argmin(axis=1)])


class CropRecorder:
    """The views are chosen by where their cameras stand, and each keeps the crop that it began with."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup, self._due_s = setup, 0.0
        self._crops: dict[str, tuple[int, Crop]] = {}
        self.reels: dict[str, CropSequence] = {}

    def keep(self, tracked: Tracked) -> None:
        time_s = tracked.observation.time_s
        if tracked.pose is None or time_s < self._due_s:
            return
        self._due_s, self._crops = time_s + _PERIOD_S, self._crops or self._choose(tracked.pose)
        for name, (view, crop) in self._crops.items():
            if view in tracked.images:
                reel = self.reels.setdefault(name, CropSequence())
                reel.times_s.append(time_s)
                reel.jpegs.append(simplejpeg.encode_jpeg(cut(tracked.images[view], crop, SIDE_PX), 90))

    def _choose(self, pose: Pose) -> dict[str, tuple[int, Crop]]:
        centre_m, crops = workspace_m(pose), {}
        for name, view in choose_views(self._setup, pose).items():
            camera = self._setup.cameras[view]
            side_px = _SIDE_M * camera.px_per_m(centre_m)
            crops[name] = view, whole_pixel_crop(camera.project(centre_m[None])[0], side_px)
        return crops
