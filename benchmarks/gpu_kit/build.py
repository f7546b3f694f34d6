"""Packs the working tree, the detectors, our rendered trials and the libraries that a GPU host lacks.

python -m benchmarks.gpu_kit.build build/gpu-kit.tar
"""

import lzma
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from aratlive.models.perception.detector_store import fetch_detectors

from .launch import PYTHON_VERSION

ROOT, HERE = Path(__file__).parents[2], Path(__file__).parent
HOST_PACKAGES = HERE / "host-packages.txt"
MOST_BYTES = 52 * 2**20
# Video files, the console and fetching the detectors have no part in the steps.
_NOT_NEEDED = {"av", "flask", "waitress", "pip", "tflite"}
_PLATFORMS = ("manylinux_2_28_x86_64", "manylinux2014_x86_64")
_PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def _name(text: str) -> str:
    """Of a requirement's package, or of a wheel's."""
    return re.split(r"[^\w.-]|-\d", text)[0].lower().replace("_", "-")


def _on_host() -> set[str]:
    return {_name(line) for line in HOST_PACKAGES.read_text().splitlines() if not line.startswith("#")}


def missing_requirements(pyproject: Path) -> list[str]:
    dependencies = tomllib.loads(pyproject.read_text())["project"]["dependencies"]
    return [given for given in dependencies if _name(given) not in _on_host() | _NOT_NEEDED]


def _unpack_libraries(site: Path, scratch: Path) -> None:
    """Unpacked, because xz packs them a third smaller than their wheels are."""
    target = ["--only-binary", ":all:", "--python-version", "{}.{}".format(*PYTHON_VERSION)]
    target += [f"--platform={platform}" for platform in _PLATFORMS]
    wanted = missing_requirements(ROOT / "pyproject.toml")
    subprocess.run([*_PIP, "download", *target, "--dest", scratch, *wanted], check=True)
    for wheel in scratch.glob("*.whl"):
        if _name(wheel.name) not in _on_host():
            shutil.unpack_archive(wheel, site, "zip")


def _compress(folder: Path, out: Path, preset: int, aligned_bits: int) -> None:
    """`aligned_bits` tells xz how wide the values are. Weights gain little from a slower preset."""
    settings = {"id": lzma.FILTER_LZMA2, "preset": preset, "lc": 3 - aligned_bits // 2, "lp": aligned_bits}
    with (
        lzma.open(out, "wb", filters=[settings]) as stream,
        tarfile.open(fileobj=stream, mode="w|") as archive,
    ):
        archive.add(folder, folder.name)


def _assemble(kit: Path, scratch: Path) -> None:
    shutil.copytree(HERE, kit / "gpu_kit", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(HERE / "launch.py", kit / "__main__.py")
    shutil.copy(ROOT / "docs/gpu.md", kit / "README.md")
    shutil.copytree(ROOT / "tests/data/rendered", kit / "trials", ignore=shutil.ignore_patterns("*.npz"))
    subprocess.run([*_PIP, "wheel", "--no-deps", "--wheel-dir", kit, ROOT], check=True)
    _unpack_libraries(scratch / "site", scratch / "wheels")
    _compress(scratch / "site", kit / "libraries.tar.xz", preset=3, aligned_bits=0)
    detectors = fetch_detectors()
    shutil.copytree(
        detectors,
        scratch / "cache" / detectors.name,
        ignore=shutil.ignore_patterns("lock", "tmp*", "*-int8-*"),
    )
    _compress(scratch / "cache", kit / "detectors.tar.xz", preset=1, aligned_bits=2)


def build(out: Path) -> None:
    out.unlink(missing_ok=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        kit, draft = Path(scratch, "gpu-kit"), Path(scratch, out.name)
        _assemble(kit, Path(scratch))
        with tarfile.open(draft, "w") as archive:
            archive.add(kit, kit.name)
        size_bytes = draft.stat().st_size
        if size_bytes > MOST_BYTES:
            sys.exit(f"The kit would be {size_bytes / 2**20:.1f} MiB, and may be {MOST_BYTES / 2**20:g} MiB.")
        draft.replace(out)
    print(f"Wrote {out}, {size_bytes / 2**20:.1f} MiB.")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
