import subprocess

from tests.support import ROOT


def test_the_committed_stubs_are_those_of_the_proto(tmp_path):
    subprocess.run(["make", "stubs", f"STUBS_TO={tmp_path}"], cwd=ROOT, check=True, capture_output=True)
    generated = list(tmp_path.rglob("*.py*"))
    assert len(generated) == 8
    for path in generated:
        committed = ROOT / "proto" / path.relative_to(tmp_path)
        assert committed.read_text() == path.read_text(), "Run `make stubs`."
