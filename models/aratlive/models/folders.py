"""Where files are kept."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("ARATLIVE_CACHE_DIR") or platformdirs.user_cache_dir("aratlive"))


def data_dir() -> Path:
    """Where records and the spool are kept by default."""
    return Path(os.environ.get("ARATLIVE_DATA_DIR") or platformdirs.user_data_dir("aratlive"))


def write_private(path: Path, data: bytes) -> None:
    """A new file that only its owner can read. An existing one is never replaced."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
