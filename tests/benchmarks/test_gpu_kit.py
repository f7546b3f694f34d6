"""The kit's parts that need no stand-in host. `make gpu-kit-rehearsal` runs the whole."""

import json
import os
import select
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
import simplejpeg

from aratlive.study.bench.room import load_room
from aratlive.v1 import assessment_pb2 as pb
from benchmarks.gpu_kit import run
from benchmarks.gpu_kit.build import missing_requirements
from benchmarks.gpu_kit.launch import unpack
from benchmarks.gpu_kit.trials import read_trial
from tests.support import RENDERED, ROOT

STEP = """
import os, pathlib, subprocess, sys, time
from benchmarks.gpu_kit.results import Results, require
results = Results(pathlib.Path(sys.argv[1]))
with results.part("first") as part:
    part.record(rooms=8)
    {}
with results.part("second") as part:
    part.record(rooms=16)
"""


def outcome(folder, fault, limit_s=60):
    command = [sys.executable, "-c", STEP.format(fault), str(folder / "step.json")]
    passed = run.run_step("step", command, folder, limit_s)
    return passed, json.loads((folder / "step.json").read_text())


@pytest.mark.parametrize(
    ("fault", "status", "parts"),
    [
        ("pass", "passed", {"first": "passed", "second": "passed"}),
        ("require(False, 'wrong')", "failed", {"first": "failed", "second": "passed"}),
        ("os._exit(3)", "crashed with exit code 3", {"first": "unfinished"}),
    ],
)
def test_a_step_keeps_what_it_measured_and_says_how_it_ended(tmp_path, monkeypatch, fault, status, parts):
    monkeypatch.chdir(ROOT)
    (tmp_path / "step.json").write_text('{"parts": {"from an earlier run": {"status": "passed"}}}')
    passed, report = outcome(tmp_path, fault)
    assert (passed, report["status"]) == (status == "passed", status)
    assert {name: part["status"] for name, part in report["parts"].items()} == parts
    assert report["parts"]["first"]["rooms"] == 8


def test_a_step_that_hangs_is_stopped_with_its_server(tmp_path, monkeypatch):
    class ExpiresOnceItHangs(subprocess.Popen):
        def __init__(self, command, **streams):
            super().__init__(command, **streams | {"stdout": subprocess.PIPE})

        def wait(self, timeout=None):
            if timeout is None:
                return super().wait()
            self.stdout.readline()
            raise subprocess.TimeoutExpired(self.args, timeout)

    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(subprocess, "Popen", ExpiresOnceItHangs)
    fifo = tmp_path / "held by the server"
    os.mkfifo(fifo)
    held = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    server = f"subprocess.Popen(['sleep', '600'], stdout=open({str(fifo)!r}, 'w'), start_new_session=True)"
    passed, report = outcome(tmp_path, f"print({server}.pid, flush=True); time.sleep(600)")
    assert (passed, report["status"], report["parts"]["first"]["rooms"]) == (False, "timed out", 8)
    assert select.select([held], [], [], 60)[0], "the server still holds its end of the pipe"
    os.close(held)


def test_a_failed_step_does_not_stop_the_later_ones(tmp_path, monkeypatch):
    names = []
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(run, "run_step", lambda name, *_: names.append(name) or name != "start")
    arguments = ["--trials", "trials", "--out", str(tmp_path)]
    assert run.main(arguments) == 1 and names == ["start", "one-room", "many-rooms", "kernels"]
    assert run.main([*arguments, "kernels"]) == 0 and names[4:] == ["kernels"]


def test_a_new_dependency_is_carried_unless_the_host_has_it(tmp_path):
    pyproject = tmp_path / "pyproject.toml"
    given = [
        "av>=14",
        "numba>=0.6",
        "Prometheus_Client",
        "onnxruntime>=1; os_name == 'posix'",
        "new-one>=2",
    ]
    pyproject.write_text(f"[project]\ndependencies = {json.dumps(given)}")
    assert missing_requirements(pyproject) == ["new-one>=2"]


def test_a_newer_kit_replaces_what_an_older_one_unpacked(tmp_path):
    (tmp_path / "weights").write_text("weights")
    with tarfile.open(tmp_path / "detectors.tar.xz", "w:xz") as archive:
        archive.add(tmp_path / "weights", "cache/weights")
    for module in ("old.py", "renamed.py"):
        with zipfile.ZipFile(tmp_path / "aratlive.whl", "w") as wheel:
            wheel.writestr(module, "")
        folder = unpack(tmp_path)
        assert [path.name for path in (folder / "site").iterdir()] == [module]
    (folder / "compiled").touch()
    assert (unpack(tmp_path) / "compiled").exists() and (folder / "cache/weights").read_text() == "weights"


def test_a_trial_read_with_opencv_is_the_one_that_the_client_sends():
    ours = read_trial(RENDERED["lift-only"])
    theirs = load_room(RENDERED["lift-only"], ours.item, ours.side, enlarge=False)
    assert [camera.name for camera in ours.cameras] == [camera.name for camera in theirs.cameras]
    np.testing.assert_allclose(ours.times_s, theirs.times_s, atol=1e-6)
    for frames in zip(
        *(pb.FrameSet.FromString(room.messages[50]).frames for room in (ours, theirs)), strict=True
    ):
        found, expected = (simplejpeg.decode_jpeg(frame.jpeg).astype(float) for frame in frames)
        assert np.abs(found - expected).mean() < 0.5


def test_the_load_generator_and_the_server_need_no_pyav():
    modules = "aratlive.study.bench.measure, aratlive.server.processes, benchmarks.gpu_kit.trials"
    command = [sys.executable, "-c", f"import sys; sys.modules['av'] = None; import {modules}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
