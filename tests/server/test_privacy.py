"""Who can read the records of a plain `serve`, and what an erasure, a backup and a restore leave behind."""

import asyncio
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import grpc
import pytest

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.models.folders import owner_file
from aratlive.server import upkeep
from aratlive.server.access.commands import access as access_command
from aratlive.server.records import erasure, patients, tokens
from aratlive.server.records.backup import back_up
from aratlive.server.records.database import Database
from aratlive.server.records.session import LOCAL_USER, Session
from aratlive.server.refusal import Refusal
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import wait_for
from tests.support import ask, black_trial, new_visit, refusal, run_cli, send

only_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


@contextmanager
def backing_up(path):
    """Holds a snapshot open, as a long backup does."""
    with closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM patients").fetchall()
        yield


def traces(data_dir):
    """In another process, since closing a file here would drop this one's locks on the database."""
    return subprocess.run(["cat", *data_dir.glob("records*")], capture_output=True, check=True).stdout


@only_sqlite
def test_another_user_of_the_machine_can_score_but_not_touch_the_records(site, ann, monkeypatch, tmp_path):
    assert owner_file(site.address).stat().st_mode & 0o077 == 0
    with Client(site.address.replace("127.0.0.1", "localhost")) as owner:
        assert ask(owner, "ListPatients", code="nobody") == rpb.ListPatientsResponse()
    monkeypatch.setenv("ARATLIVE_STATE_DIR", str(tmp_path))  # so the owner's token is out of reach
    methods = [method.name for method in rpb.DESCRIPTOR.services_by_name["RecordService"].methods]
    for token in ("", "guess"):
        with Client(Access(address=site.address, rater="Ann", token=token)) as other:
            assert {refusal(ask, other, method) for method in methods} == {"UNAUTHENTICATED"}
            assert send(other, black_trial()).trial_id
    assert "Records need a token" in run_cli("export", "--server", site.address, "--out", tmp_path).stderr


def test_every_page_of_video_that_is_read_is_audited(ann):
    trial_id = send(ann, black_trial(5), visit_id=new_visit(ann, video_consent=True).id).trial_id
    assert len(ask(ann, "GetVideo", trial_id=trial_id, page=rpb.Page(token="0")).frame_sets) == 4
    assert [e.action for e in ask(ann, "ListAudit", subject_id=trial_id).events] == [
        "view_video",
        "store_trial",
    ]


@only_sqlite
def test_an_erasure_during_a_backup_answers_only_when_the_log_is_clear(site, ann):
    patient = new_visit(ann, "ERASE-DURING-BACKUP").patient
    with ThreadPoolExecutor(1) as pool, backing_up(site.database.path):
        erasing = pool.submit(ask, ann, "ErasePatient", patient_id=patient.id)
        wait_for(lambda: not ask(ann, "ListPatients", code=patient.code).patients)
        assert new_visit(ann).id, "other rooms write meanwhile"
        assert patient.code.encode() in traces(site.data_dir) and not erasing.done()
    erasing.result()
    assert patient.code.encode() not in traces(site.data_dir)


def test_an_erasure_that_a_reader_outlasts_says_so_and_is_finished_later(tmp_path, monkeypatch):
    async def finish():
        chore = asyncio.create_task(upkeep.finish_erasures(database))
        await asyncio.to_thread(wait_for, lambda: b"OUTLASTED" not in traces(tmp_path))
        chore.cancel()

    database = Database(tmp_path)
    database.erasure_unfinished = False
    monkeypatch.setattr(Database.scrub, "__defaults__", (0,))
    with database.writing() as connection:
        patient_id = patients.find_or_add(Session(connection, LOCAL_USER), "OUTLASTED")
    with (
        backing_up(database.path),
        pytest.raises(Refusal, match="not yet from the database's files") as raised,
    ):
        erasure.erase_patient(database, LOCAL_USER, rpb.ErasePatientRequest(patient_id=patient_id))
    assert raised.value.code is grpc.StatusCode.UNAVAILABLE and b"OUTLASTED" in traces(tmp_path)
    asyncio.run(finish())


def test_a_backup_that_is_killed_leaves_nothing_under_its_name(tmp_path):
    Database(tmp_path / "data").engine.dispose()
    arguments = ["backup", tmp_path / "copy.sqlite", "--data-dir", tmp_path / "data"]
    script = (
        "import resource, signal; from aratlive.cli.main import main; "
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16)); main()"
    )
    assert subprocess.run([sys.executable, "-B", "-c", script, *arguments]).returncode == -signal.SIGXFSZ
    assert [path.name for path in tmp_path.glob("copy*")] == ["copy.sqlite.partial"]
    assert run_cli(*arguments).returncode == 0
    assert [path.name for path in tmp_path.glob("copy*")] == ["copy.sqlite"]
    assert "exists" in run_cli(*arguments).stderr


@pytest.mark.parametrize(
    ("is_same_machine", "tls_copied", "is_marked", "working"),
    [
        (True, "at the backup", True, {"administrator"}),
        (False, "at the restore", False, {"administrator"}),  # as from pg_dump, or from version 0.1.0
        (False, "at the backup", True, set()),
    ],
)
def test_a_restore_never_revives_a_revoked_token(
    tmp_path, monkeypatch, is_same_machine, tls_copied, is_marked, working
):
    def manage(*arguments):
        access_command.main([*map(str, arguments), "--data-dir", str(old)], standalone_mode=False)

    old, new = tmp_path / "old", tmp_path / "new"
    manage("init", "localhost:1", "--out", tmp_path / "administrator.json")
    manage("grant", "Ann", "--role", "rater", "--out", tmp_path / "Ann.json")
    shutil.copytree(old / "tls", new / "tls")
    back_up(old, new / "records.sqlite")
    manage("revoke", "Ann")
    if tls_copied == "at the restore":
        shutil.copytree(old / "tls", new / "tls", dirs_exist_ok=True)
    if not is_marked:
        with closing(sqlite3.connect(new / "records.sqlite")) as copy:
            copy.execute("PRAGMA user_version = 0")
    if not is_same_machine:
        monkeypatch.setenv("ARATLIVE_STATE_DIR", str(tmp_path / "another machine"))
    with Database(new).engine.connect() as connection:
        holders = [tokens.holder_of(connection, Access.parse(str(p)).token) for p in tmp_path.glob("*.json")]
    assert {holder.name for holder in holders if holder} == working
