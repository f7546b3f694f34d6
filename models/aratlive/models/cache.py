"""Where fetched and built models are kept."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("ARATLIVE_CACHE_DIR") or platformdirs.user_cache_dir("aratlive"))
