"""What waits in the spool, through the commands that a room's user runs."""

import os
import subprocess
import sys
import time
import uuid

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from aratlive.cli.erase import erase
from aratlive.cli.spool import resend
from aratlive.cli.spool import spool as spool_command
from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.delivery import REFUSED_KEPT_DAYS, Resent, resend_waiting
from aratlive.edge_client.spool import SpooledTrial, spool_folder
from aratlive.edge_client.spool_file import MAGIC, framed, read_contents
from aratlive.edge_client.spool_folders import folder_for
from aratlive.edge_client.visit import actions
from aratlive.edge_client.visit.changes import Author
from aratlive.edge_client.visit.journal import Journal
from aratlive.edge_client.visit.state import VisitState
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import assessment_pb2 as pb
from tests.deployment import Link, Server, free_address
from tests.support import ask, black_trial, new_visit, reason_codes, run_cli, send, without_id, write_video

BALL = ["--item", "ball", "--side", "left"]
BEGUN_S = int(time.time()) - 3 * 86400


@pytest.fixture(autouse=True)
def room(tmp_path, monkeypatch):
    monkeypatch.setenv("ARATLIVE_DATA_DIR", str(tmp_path / "room"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site")) as server, Client(server.address) as server.client:
        yield server


@pytest.fixture
def clip(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (12, 96, 128, 3), np.uint8)
    return write_video(tmp_path / "clip.mp4", list(noise))


def spooled(address, trial, **fields):
    start = pb.Start.FromString(trial[0].SerializeToString())
    start.MergeFrom(pb.Start(trial_id=str(uuid.uuid4()), **fields))
    waiting = SpooledTrial.begin(folder_for(Access(address=address)), start)
    waiting.record(trial[1])
    waiting.close()
    return waiting.path


def run(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def stored(site, path):
    return ask(site.client, "GetTrial", trial_id=path.stem, want_motion=True)


def trial_ids(site):
    return {trial.id for trial in ask(site.client, "ListTrials").trials}


def journalled(address, code, visit_id=None):
    """A visit with one score, as a console that was closed with the server away leaves it."""
    journal = Journal.first_free(folder_for(Access(address=address)))
    state = VisitState(visit_id or str(uuid.uuid4()), code, False, "", BEGUN_S * 10**6, Side.LEFT, "ball")
    state.is_worked_on = True
    actions.give(state, 2, Author("Ann"))
    journal.add(state)
    journal.close()
    return state.id


@given(st.lists(st.binary(min_size=1, max_size=300), min_size=1, max_size=4), st.data())
def test_any_one_flipped_bit_is_mended(records, data):
    file = bytearray(MAGIC + b"".join(map(framed, records)))
    headers = [len(MAGIC) + offset for offset in range(8)]
    at = data.draw(st.sampled_from(headers) | st.integers(len(MAGIC), len(file) - 1))
    file[at] ^= 1 << data.draw(st.integers(0, 7))
    contents = read_contents(bytes(file))
    assert [r if isinstance(r, bytes) else file[r[0] : r[0] + r[1]] for r in contents.records] == records
    assert (contents.mended_bits, contents.lost_bytes) == (1, 0)


def test_a_trial_with_a_flipped_bit_is_stored_whole(site, points):
    path = spooled(site.address, points("normal"))
    data = bytearray(path.read_bytes())
    data[len(data) // 5] ^= 16
    path.write_bytes(data)
    result = run(resend, "--server", site.address)
    assert (result.exit_code, "mended in full" in result.stderr, "Score 3" in result.stderr) == (
        0,
        True,
        True,
    )
    assert without_id(stored(site, path).trial.assessment) == without_id(send(site.client, points("normal")))


@pytest.mark.parametrize("share", [0.2, 1.0])
def test_worse_damage_loses_only_its_own_frames_and_is_reported_and_never_scored(site, points, share):
    path = spooled(site.address, points("normal"))
    data = bytearray(path.read_bytes())
    end = int(share * len(data))
    data[end - 4096 : end] = bytes(4096)
    path.write_bytes(data)
    assert "damaged" in run(spool_command, "list").stdout
    result = run(resend, "--server", site.address)
    assert (result.exit_code, "bytes were lost" in result.stderr) == (1, True)
    kept = stored(site, path)
    assert "INTERRUPTED" in reason_codes(kept.trial.assessment) and not kept.trial.assessment.task.HasField(
        "score"
    )
    assert len(kept.trajectories.joints[0].up_m) >= 146


def test_an_unreadable_file_is_kept_and_named_and_holds_up_no_other(site):
    broken, good = spooled(site.address, black_trial()), spooled(site.address, black_trial())
    broken.write_bytes(data := broken.read_bytes()[:20] + bytes(30) + broken.read_bytes()[50:])
    result = run(resend, "--server", site.address)
    assert (result.exit_code, "Its start is damaged" in result.stderr) == (1, True)
    assert broken.read_bytes() == data and good.stem in trial_ids(site)
    assert f"{broken.stem}" in (listed := run(spool_command, "list").stdout) and "unreadable" in listed
    assert run(spool_command, "discard", broken.stem.upper(), "--yes").exit_code == 0
    assert not list(broken.parent.iterdir()) and "Nothing is waiting" in run(spool_command, "list").stderr


def test_a_trial_that_keeps_failing_does_not_block_the_backlog(site):
    class Poisoned(Client):
        def stream(self, start, steps, on_completed):
            return (nowhere if start.trial_id == stuck.stem else super()).stream(start, steps, on_completed)

    stuck, good = spooled(site.address, black_trial()), spooled(site.address, black_trial())
    os.utime(stuck, (0, 0))
    with Client(free_address()) as nowhere, Poisoned(site.address) as client:
        path, outcome = next(resend_waiting(client, stuck.parent, float("inf")))
    assert (path, type(outcome), stuck.exists()) == (good, Resent, True)


def test_a_trial_refused_for_good_goes_at_once_and_one_that_could_be_mended_in_time(site):
    start, steps = black_trial()
    corrupt = spooled(site.address, (start, [pb.FrameSet(frames=[pb.Frame(jpeg=b"no")]), steps[-1]]))
    pinned = spooled(site.address, (start, steps), visit_id=new_visit(site.client, pinned_bundle="0" * 64).id)
    result = run(resend, "--server", site.address)
    assert (result.exit_code, corrupt.exists(), pinned.exists()) == (1, False, True)
    assert f"{corrupt} is deleted" in result.stderr
    assert "after 30 days: The visit is pinned" in run(spool_command, "list").stdout
    long_ago_s = time.time() - (REFUSED_KEPT_DAYS + 1) * 86400
    os.utime(pinned.with_suffix(".refused"), (long_ago_s, long_ago_s))
    assert f"{pinned} is deleted" in run(resend, "--server", site.address).stderr
    assert not list(pinned.parent.iterdir())


def test_erasing_a_patient_clears_this_machines_spool_and_journal_of_them(site):
    visit, other = new_visit(site.client, "Erase me"), new_visit(site.client)
    for address in (site.address, "127.0.0.1:1"):
        spooled(address, black_trial(), visit_id=visit.id)
    spooled(site.address, black_trial(), visit_id=journalled(site.address, "ERASE ME"))
    kept = spooled(site.address, black_trial(), visit_id=other.id)
    assert run(erase, "--patient", "erase me", "--yes", "--server", site.address).exit_code == 0
    files = [path for path in spool_folder(None).parent.rglob("*") if path.is_file()]
    assert [path for path in files if path.suffix == ".trial"] == [kept]
    assert not any(b"ERASE ME" in path.read_bytes().upper() for path in files)
    assert not ask(site.client, "ListPatients", code="erase me").patients


def test_another_room_deletes_an_erased_patients_visit_and_does_not_bring_them_back(site):
    visit = new_visit(site.client, "Erased elsewhere")
    journalled(site.address, visit.patient.code, visit.id)
    path = spooled(site.address, black_trial(), visit_id=visit.id)
    ask(site.client, "ErasePatient", patient_id=visit.patient.id)
    assert run(resend, "--server", site.address).exit_code == 0
    assert not path.exists() and not list(path.parent.rglob("*.json"))
    assert not ask(site.client, "ListPatients", code=visit.patient.code).patients


def test_resend_delivers_a_closed_consoles_visit_before_its_trial(site):
    visit_id = journalled(site.address, "Left behind")
    path = spooled(site.address, black_trial(), visit_id=visit_id)
    assert f"Visit {visit_id} waits with 1 change" in run(spool_command, "list").stdout
    assert run(resend, "--server", site.address).exit_code == 0
    visit = ask(site.client, "GetVisit", visit_id=visit_id).visit
    assert [(e.item, e.score) for e in visit.entries] == [("ball", 2)]
    assert visit.created.seconds == pytest.approx(BEGUN_S, abs=600)
    assert stored(site, path).trial.visit_id == visit_id


def test_after_the_servers_address_changes_what_waits_is_named_and_can_be_sent(site):
    path = spooled("127.0.0.1:1", black_trial())
    result = run(resend, "--server", site.address)
    assert (result.exit_code, "add --from 127.0.0.1:1" in result.stderr, path.exists()) == (1, True, True)
    assert run(resend, "--server", site.address, "--from", "127.0.0.1:1").exit_code == 0
    assert path.stem in trial_ids(site)


def test_a_server_with_the_same_certificate_keeps_its_spool_at_a_new_address():
    old, new, other = (
        folder_for(Access(address=address, ca_pem=authority))
        for address, authority in (("old:1", "ours"), ("new:1", "ours"), ("old:1", "theirs"))
    )
    assert old == new != other


def test_a_failed_assess_that_is_run_again_is_stored_once(site, clip, tmp_path):
    link, before = Link(site.address), trial_ids(site)
    arguments = ["assess", clip, *BALL, "--server", link.address, "--retry-for", 0]
    (tmp_path / "other").mkdir()
    other_clip = write_video(tmp_path / "other/clip.mp4", [np.zeros((96, 128, 3), np.uint8)] * 5)
    assert "The trial is kept" in run_cli("assess", other_clip, *arguments[2:]).stderr
    assert "The trial is kept" in run_cli(*arguments).stderr
    with link:
        assert run_cli(*arguments).returncode == 0
        assert len(trial_ids(site) - before) == 1
        assert run(resend, "--server", link.address).exit_code == 0
    assert len(trial_ids(site) - before) == 2, "the other recording is a trial of its own"


def test_with_the_disk_full_nobody_is_told_that_the_trial_is_kept(clip):
    script = (
        "import resource; from aratlive.cli.main import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2**14, 2**14)); main()"
    )
    arguments = ["assess", clip, *BALL, "--server", "127.0.0.1:1", "--retry-for", "0.2"]
    result = subprocess.run([sys.executable, "-B", "-c", script, *arguments], capture_output=True, text=True)
    assert (result.returncode, "kept" in result.stderr) == (1, False), result.stderr
    assert "the trial is lost. Run this command again." in result.stderr
    assert not list(spool_folder("127.0.0.1:1").iterdir())


def test_overlays_and_csv_files_are_private_and_no_trials_csv_replaces_anothers(site, clip, tmp_path):
    overlay, folder = tmp_path / "out" / "drawn.mp4", tmp_path / "out"
    folder.mkdir()
    arguments = ["assess", clip, *BALL, "--server", site.address, "--csv", folder, "--overlay", overlay]
    assert run_cli(*arguments).returncode == 0
    files = {path: path.read_bytes() for path in folder.iterdir()}
    assert (len(files), {path.stat().st_mode & 0o077 for path in files}) == (3, {0})
    before, again = trial_ids(site), run_cli(*arguments)
    assert (again.returncode, "measures.csv exists" in again.stderr) == (1, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == files and trial_ids(site) == before
