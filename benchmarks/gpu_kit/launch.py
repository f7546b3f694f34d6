"""The archive's `__main__.py`. It unpacks the kit beside itself, installs nothing, and runs the steps."""

import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

PYTHON_VERSION = (3, 12)
UNPACKED = "unpacked"


def unpack(kit: Path) -> Path:
    """Renamed into place, so that an interrupted run is not taken for a finished one."""
    folder, draft = kit / UNPACKED, kit / "unpacking"
    sources = sorted([*kit.glob("*.tar.xz"), *kit.glob("*.whl")])
    # A newer kit may have been extracted over an older one.
    stamp = repr([(path.name, path.stat().st_size, path.stat().st_mtime) for path in sources])
    if (folder / "stamp").exists() and (folder / "stamp").read_text() == stamp:
        return folder
    for stale in (folder, draft):
        shutil.rmtree(stale, ignore_errors=True)
    for path in sources:
        if path.suffix == ".whl":
            with zipfile.ZipFile(path) as wheel:
                wheel.extractall(draft / "site")
        else:
            with tarfile.open(path) as archive:
                archive.extractall(draft, filter="data")
    (draft / "stamp").write_text(stamp)
    return draft.rename(folder)


def main() -> None:
    if sys.version_info[:2] != PYTHON_VERSION:
        sys.exit("The kit's libraries are built for Python {}.{}.".format(*PYTHON_VERSION))
    kit = Path(__file__).resolve().parent
    folder = unpack(kit)
    # Ahead of the host's packages, whose gRPC and protobuf may be older than our stubs allow.
    paths = [str(folder / "site"), str(kit), os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ["ARATLIVE_CACHE_DIR"] = str(folder / "cache")
    os.environ["TRITON_CACHE_DIR"] = str(folder / "triton")
    trials = ["--trials", str(kit / "trials")]
    os.execv(sys.executable, [sys.executable, "-m", "gpu_kit.run", *trials, *sys.argv[1:]])


if __name__ == "__main__":
    main()
