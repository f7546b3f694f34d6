"""One room's video does not hold up another's writes, and a server that cannot store says so."""

import asyncio
from contextlib import ExitStack, contextmanager, suppress

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from sqlalchemy import delete, func, select
from sqlalchemy.exc import TimeoutError

from aratlive.server.app import serving
from aratlive.server.records import database as database_module
from aratlive.server.records import erasure, video
from aratlive.server.records.database import Database
from aratlive.server.records.schema import frame_sets
from aratlive.server.records.session import LOCAL_USER, Session
from aratlive.server.settings import Settings
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.support import ask, black_trial, new_visit, send

LARGE = pb.FrameSet(frames=[pb.Frame(jpeg=bytes(2 * 2**20))]).SerializeToString()
COUNT = 8


@pytest.fixture
def filmed(site, ann):
    """The ids of a visit with consent, and of its trial, which has no video yet."""
    visit = new_visit(ann, video_consent=True)
    return visit.id, send(ann, black_trial(0), visit_id=visit.id).trial_id


def stored_count(site, trial_id):
    with site.database.engine.connect() as connection:
        return connection.execute(
            select(func.count()).select_from(frame_sets).filter_by(trial_id=trial_id)
        ).scalar()


def counts_after_each_transaction(site, trial_id, monkeypatch, then):
    """`then` runs after each too, as another room's write that has waited for it would."""
    counts, writing = [], site.database.writing

    @contextmanager
    def watched():
        with writing() as connection:
            yield connection
        then()
        counts.append(stored_count(site, trial_id))

    monkeypatch.setattr(site.database, "writing", watched)
    return counts


def test_a_large_video_is_stored_and_deleted_a_little_at_a_time(site, ann, filmed, monkeypatch):
    visit_id, trial_id = filmed
    counts = counts_after_each_transaction(site, trial_id, monkeypatch, lambda: new_visit(ann))
    video.store(site.database, visit_id, trial_id, [len(LARGE)] * COUNT, lambda _: LARGE)
    assert counts == list(range(1, COUNT + 1))
    counts.clear()
    erasure.withdraw_consent(site.database, LOCAL_USER, rpb.WithdrawConsentRequest(visit_id=visit_id))
    assert counts == [*range(COUNT, -1, -1), 0]


def test_consent_withdrawn_half_way_through_storing_leaves_no_video(site, ann, filmed, monkeypatch):
    def withdraw():
        if stored_count(site, trial_id) == 3:
            ask(ann, "WithdrawConsent", visit_id=visit_id)

    visit_id, trial_id = filmed
    counts = counts_after_each_transaction(site, trial_id, monkeypatch, withdraw)
    video.store(site.database, visit_id, trial_id, [len(LARGE)] * COUNT, lambda _: LARGE)
    assert counts == [1, 2, 0, 0]


def test_video_that_a_crash_cut_short_is_completed_when_the_trial_is_sent_again(site, ann):
    visit, trial = new_visit(ann, video_consent=True), black_trial(5)
    trial_id = send(ann, trial, visit_id=visit.id).trial_id
    whole = ask(ann, "GetVideo", trial_id=trial_id)
    with site.database.writing() as connection:
        connection.execute(delete(frame_sets).where(frame_sets.c.trial_id == trial_id, frame_sets.c.seq >= 2))
    send(ann, trial, visit_id=visit.id, trial_id=trial_id)
    assert ask(ann, "GetVideo", trial_id=trial_id) == whole and len(whole.frame_sets) == 5


def test_a_page_of_video_reads_no_frames_but_its_own(site, filmed):
    class Counting(Session):
        def execute(self, statement, rows=None):
            result = super().execute(statement, rows)
            if not result.returns_rows:
                return result
            kept = result.freeze()
            read.extend(value for row in kept() for value in row if value == LARGE)
            return kept()

    read = []
    video.store(site.database, *filmed, [len(LARGE)] * COUNT, lambda _: LARGE)
    with site.database.writing() as connection:
        page = video.get(Counting(connection, LOCAL_USER), rpb.GetVideoRequest(trial_id=filmed[1]))
    assert (len(page.frame_sets), len(read), page.next_token) == (1, 1, "0")


def test_sqlite_asks_macos_for_a_full_sync(tmp_path):
    with Database(tmp_path).engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


def test_health_follows_a_connection_pool_that_runs_out_and_recovers(
    tmp_path, detectors, bundle, monkeypatch
):
    async def becomes(stub, status):
        async with asyncio.timeout(60):
            while (await stub.Check(health_pb2.HealthCheckRequest())).status != status:
                await asyncio.sleep(0.05)

    async def run():
        async with (
            serving(Settings("127.0.0.1:0", tmp_path), detectors, bundle, database) as address,
            grpc.aio.insecure_channel(address) as channel,
        ):
            stub = health_pb2_grpc.HealthStub(channel)
            with ExitStack() as held:
                with suppress(TimeoutError):
                    while True:
                        held.enter_context(database.engine.connect())
                await becomes(stub, health_pb2.HealthCheckResponse.NOT_SERVING)
            await becomes(stub, health_pb2.HealthCheckResponse.SERVING)

    monkeypatch.setattr(database_module, "_POOL_WAIT_S", 0.5)
    database = Database(tmp_path)
    asyncio.run(run())
