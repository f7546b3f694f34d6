"""Where files are kept, and how those that concern a patient are written."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("ARATLIVE_CACHE_DIR") or platformdirs.user_cache_dir("aratlive"))


def data_dir() -> Path:
    """Where records and the spool are kept by default."""
    return Path(os.environ.get("ARATLIVE_DATA_DIR") or platformdirs.user_data_dir("aratlive"))


def state_dir() -> Path:
    """What this user's commands share on this machine, whichever data folder each was given."""
    return Path(os.environ.get("ARATLIVE_STATE_DIR") or platformdirs.user_state_dir("aratlive"))


def owner_file(address: str) -> Path:
    """Where a server without TLS leaves its owner's token."""
    host, _, port = address.rpartition(":")
    host = "127.0.0.1" if host == "localhost" else host.strip("[]").replace(":", "_")
    return state_dir() / "servers" / f"{host}-{port}.json"


def write_private(path: Path, data: bytes) -> None:
    """A new file that only its owner can read. An existing one is never replaced."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)


def sync_to_disk(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
        import fcntl

        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """A file's name outlasts a power cut only once its folder is synced. Windows has no such call."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_to_disk(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def private_draft(path: Path) -> Iterator[Path]:
    """An empty file that only its owner can read. It becomes `path` once it is whole and on the disk."""
    draft = path.with_name(f"{path.name}.partial")
    draft.unlink(missing_ok=True)
    write_private(draft, b"")
    try:
        yield draft
        with draft.open("r+b") as file:
            sync_to_disk(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)
