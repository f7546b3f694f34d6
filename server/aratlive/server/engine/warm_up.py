"""Runs a short trial before health says serving, so that no patient waits for a first call's set-up."""

import numpy as np
import simplejpeg

from aratlive.models.experts.bundle import Bundle
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.detectors import PROBE, without_failures
from aratlive.models.perception.frame_tracker import FrameSet
from aratlive.models.perception.objects.colours import colours_of
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.pipeline import Trial
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.runtime.frames import Jpeg
from aratlive.models.steps import run_steps
from aratlive.server.engine.device import Device


def warm_up(device: Device, bundle: Bundle) -> None:
    height_px, width_px, *_ = simplejpeg.decode_jpeg_header(jpeg := PROBE.read_bytes())
    setup = TrialSetup(ITEMS[0], Side.RIGHT, (Camera.uncalibrated("probe", (width_px, height_px)),))
    trial = Trial(setup, bundle)
    for time_s in (0.0, 0.1):
        tracking = trial.frame_tracker.track(FrameSet(time_s, {0: Jpeg(jpeg)}))
        trial.measure(run_steps(tracking, lambda jobs: without_failures(device.start(jobs)())))
    trial.finish(interrupted=False)
    colours_of(np.zeros((8, 8, 3), np.uint8))  # OpenCV makes its tables at the first call
