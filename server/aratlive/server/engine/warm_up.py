"""Runs a short trial before health says serving, so that no patient waits for a first call's set-up."""

import simplejpeg

from aratlive.models.experts.bundle import Bundle
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.detectors import PROBE, Detectors
from aratlive.models.perception.frame_tracker import FrameSet
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.phases.stream import SegmenterNetwork
from aratlive.models.pipeline import Trial
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.runtime.network import Jpeg


def warm_up(detectors: Detectors, bundle: Bundle, segment: SegmenterNetwork) -> None:
    height_px, width_px, *_ = simplejpeg.decode_jpeg_header(jpeg := PROBE.read_bytes())
    setup = TrialSetup(ITEMS[0], Side.RIGHT, (Camera.uncalibrated("probe", (width_px, height_px)),))
    trial, (image,) = Trial(setup, bundle, segment=segment), detectors.backend.decode([Jpeg(jpeg)])
    for time_s in (0.0, 0.1, 0.2, 0.3):
        trial.measure(detectors.run(trial.frame_tracker.track(FrameSet(time_s, {0: image}))))
    trial.finish(interrupted=False)
