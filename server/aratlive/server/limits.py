"""What the server refuses. Each limit is well above a real rig's use."""

from dataclasses import dataclass

from aratlive.models.protocol.items import TRIAL_LIMIT_S


@dataclass(frozen=True)
class Limits:
    max_message_bytes: int = 16 * 2**20
    max_cameras: int = 6
    max_frame_pixels: int = 4096 * 2160
    max_frame_rate_hz: int = 250
    trial_s: float = TRIAL_LIMIT_S
    max_stream_s: float = 600.0
    idle_timeout_s: float = 30.0
    max_trials: int = 8
    max_video_bytes: int = 2**30
