"""TLS, tokens and roles, on a server set up as the docs say."""

import json
import re
import shutil
import subprocess
import uuid

import pytest

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client, ServerError
from aratlive.edge_client.local_server import local_server
from aratlive.edge_client.sources.recording import Recording
from aratlive.server.access.commands import access as access_command
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import Server, free_address, set_up_access
from tests.support import ARATLIVE, RENDERED, ROOT, ask, black_trial, new_visit, refusal, run_cli, send

ROLES = ("device", "rater", "blinded", "administrator")
STAFF = ("rater", "administrator")
ALLOWED = {
    "Assess": ("device", *STAFF),
    **dict.fromkeys(("Describe", "ListTrials", "GetTrial"), ROLES),
    **dict.fromkeys(
        ("CreatePatient", "ListPatients", "CreateVisit", "GetVisit", "ListVisits", "WithdrawConsent"), STAFF
    ),
    "RemoveVisit": STAFF,
    **dict.fromkeys(("UpdateVisit", "SignVisit"), ("rater",)),
    **dict.fromkeys(("ErasePatient", "EraseTrial", "ListAudit"), ("administrator",)),
    "GetVideo": ("blinded", *STAFF),
    "RateTrial": ("rater", "blinded"),
}
METHODS = [
    m.name for module in (pb, rpb) for s in module.DESCRIPTOR.services_by_name.values() for m in s.methods
]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("secured"), free_address()
    administrator = set_up_access(folder, address)
    with Server(folder, "--client-certificates", address=address) as server:
        server.holders = {"administrator": administrator}
        server.holders |= {role: grant(server, f"A {role}", role) for role in ROLES[:3]}
        yield server


def manage(server, *arguments):
    access_command.main([*arguments, "--data-dir", str(server.data_dir)], standalone_mode=False)


def grant(server, name, role):
    manage(
        server, "grant", name, "--role", role, "--out", out := str(server.data_dir / f"{uuid.uuid4()}.json")
    )
    return Access.parse(out)


def status(access, method):
    try:
        with Client(access) as client:
            send(
                client, black_trial(0)
            ) if method == "Assess" else client.describe() if method == "Describe" else ask(client, method)
    except ServerError as error:
        return error.code.name
    return "OK"


@pytest.mark.parametrize("method", METHODS)
def test_every_call_refuses_the_wrong_role_and_a_missing_or_wrong_token(secured, method):
    denied = {
        role for role, access in secured.holders.items() if status(access, method) == "PERMISSION_DENIED"
    }
    assert denied == set(ROLES) - set(ALLOWED[method])
    for token in ("", "guess"):
        assert (
            status(secured.holders["rater"].model_copy(update={"token": token}), method) == "UNAUTHENTICATED"
        )


def test_there_is_no_way_in_without_tls_or_without_a_client_certificate(secured):
    rater = secured.holders["rater"]
    for missing in ({"ca_pem": ""}, {"certificate_pem": "", "key_pem": ""}):
        assert status(rater.model_copy(update=missing), "Describe") == "UNAVAILABLE"


def test_a_token_is_stored_hashed_and_stops_working_when_revoked(secured):
    first = grant(secured, "Room 9", "device")
    with Client(first) as client:
        trial_id = send(client, black_trial()).trial_id
        manage(secured, "revoke", "room 9")
        assert refusal(client.describe) == "UNAUTHENTICATED"
    assert not any(first.token.encode() in path.read_bytes() for path in secured.data_dir.glob("records*"))
    with Client(grant(secured, "Room 9", "device")) as again:
        assert [trial.id for trial in ask(again, "ListTrials").trials] == [trial_id]
    private = [
        *secured.data_dir.glob("*.json"),
        *secured.data_dir.glob("tls/*.key"),
        *secured.data_dir.glob("records*"),
    ]
    assert {path.stat().st_mode & 0o077 for path in private} == {0}


def test_a_device_sees_only_its_own_trials(secured):
    with Client(secured.holders["device"]) as ours, Client(grant(secured, "Room 2", "device")) as theirs:
        trial_id = send(ours, black_trial()).trial_id
        assert not ask(theirs, "ListTrials").trials
        assert refusal(ask, theirs, "GetTrial", trial_id=trial_id) == "NOT_FOUND"
        assert refusal(send, theirs, black_trial(), trial_id=trial_id) == "ALREADY_EXISTS"


@pytest.mark.parametrize("by_choice", [False, True])
def test_a_blinded_rater_is_sent_nobody_elses_answer(secured, points, by_choice):
    access = (
        grant(secured, "Second", "rater").model_copy(update={"blinded": True})
        if by_choice
        else secured.holders["blinded"]
    )
    with (
        Client(secured.holders["rater"].model_copy(update={"rater": "Impostor"})) as rater,
        Client(access) as blinded,
    ):
        visit = new_visit(rater)
        deferred, scored = (
            send(rater, t, visit_id=visit.id).trial_id for t in (black_trial(), points("normal"))
        )
        ask(rater, "RateTrial", trial_id=scored, rating=rpb.Rating(score=3))
        queue = ask(blinded, "ListTrials", visit_id=visit.id, to_review=True).trials
        assert [trial.id for trial in queue] == [scored, deferred]
        ask(blinded, "RateTrial", trial_id=scored, rating=rpb.Rating(score=2))
        shown = ask(blinded, "GetTrial", trial_id=scored, want_motion=True)
        assert not any(trial.HasField("assessment") or trial.patient_code for trial in [*queue, shown.trial])
        assert (
            [r.score for r in shown.trial.ratings],
            len(shown.movement),
            bool(shown.trajectories.joints),
        ) == ([2], 0, True)
        assert {r.rater: r.score for r in ask(rater, "GetTrial", trial_id=scored).trial.ratings}[
            "A rater"
        ] == 3


def test_a_server_that_a_command_starts_is_closed_to_other_users():
    with local_server("--backend", "cpu") as server:
        assert (
            status(server.access, "ListPatients"),
            status(Access(address=server.access.address), "ListPatients"),
        ) == ("OK", "UNAUTHENTICATED")


def test_pictures_are_never_sent_off_this_machine_in_the_clear():
    result = run_cli("demo", "--server", "scoring.invalid:50051")
    assert "Refusing to send to scoring.invalid:50051 without TLS" in result.stderr


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_default_run_connects_only_to_loopback(detectors, tmp_path):
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", tmp_path / "calls"]
    arguments = [
        "assess",
        RENDERED["lift-only"] / "ipsilateral.mp4",
        "--item",
        "block-5cm",
        "--side",
        "right",
    ]
    assert subprocess.run([*trace, *ARATLIVE, *arguments], capture_output=True).returncode == 0
    hosts = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', (tmp_path / "calls").read_text()))
    assert hosts and hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.skipif(
    not (ROOT / "examples/node/node_modules").exists(), reason="needs `npm install` in examples/node"
)
def test_the_node_client_needs_only_the_proto(secured, tmp_path):
    for index, frame_set in enumerate(Recording(RENDERED["trunk-lean"] / "ipsilateral.mp4").frame_sets()):
        (tmp_path / f"{index:04d}.jpg").write_bytes(frame_set.frames[0].jpeg)
    access = secured.holders["device"].model_copy(
        update={"address": secured.address.replace("127.0.0.1", "localhost")}
    )
    (tmp_path / "access.json").write_text(access.model_dump_json())
    command = [
        "node",
        ROOT / "examples/node/assess.js",
        tmp_path / "access.json",
        tmp_path,
        "640",
        "480",
        "block-5cm",
        "right",
    ]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)
    with Client(access) as client:
        assert (
            result["score"]
            == ask(client, "GetTrial", trial_id=result["trial_id"]).trial.assessment.task.score
            == 2
        )
