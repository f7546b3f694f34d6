"""The console's pages and their API.

Every call needs a key that only the page we opened has. It travels in a header, which another site can
neither read nor send, and not in a cookie, which every port of this host would be given.
"""

import base64
import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from flask import Blueprint, Flask, Response, abort, g, request
from google.protobuf import json_format

from aratlive.edge_client.client import ERASURE_TIMEOUT_S, Client, ServerError
from aratlive.edge_client.console import replay
from aratlive.edge_client.console.progress import progress
from aratlive.edge_client.export.fhir import fhir
from aratlive.edge_client.export.redcap import DICTIONARY_WARNING, redcap
from aratlive.edge_client.export.report import report_body, report_style
from aratlive.edge_client.export.spreadsheet import tidy_csv
from aratlive.edge_client.export.visits import full_visit
from aratlive.edge_client.messages import as_json
from aratlive.models.errors import AratliveError, InputError
from aratlive.models.perception.landmarks import HAND_BONES, UPPER_BODY_BONES
from aratlive.models.protocol.elements import TITLES
from aratlive.models.protocol.items import ITEMS, Item
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

MAX_REQUEST_BYTES = 2**18
# A visit's entries change only through its state machine, so no call for them is passed on.
_RECORD_CALLS = ("ListPatients", "ListTrials", "GetTrial", "RateTrial")
_EXPORTS: dict[str, Callable[[Any], dict[str, bytes]]] = {"csv": tidy_csv, "redcap": redcap, "fhir": fhir}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def _guard(app: Flask, client: Client, key: str) -> None:
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)

    @app.before_request
    def admit() -> None:
        if request.path.startswith("/api/"):
            if not secrets.compare_digest(request.headers.get("Console-Key", "").encode(), key.encode()):
                abort(403)
            g.client = client.as_rater(
                unquote(request.headers.get("Console-Rater", "")), "Console-Blinded" in request.headers
            )

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(AratliveError)
    def explain(error: AratliveError) -> tuple[dict[str, Any], int]:
        if isinstance(error, ServerError):
            if error.unreachable:
                return {"error": "This needs the server, which is away. Try again when it is back."}, 503
            answer = {"error": error.details, "stale": error.stale, "erased": error.erased}
            return answer, 503 if error.retryable else 400
        return {"error": str(error)}, 400


def _item(item: Item) -> dict[str, Any]:
    phases = [
        {
            "phase": f"PHASE_{phase.name}",
            "title": item.phase_titles[phase].title(),
            "elements": [[element.name, TITLES[element]] for element in item.elements.get(phase, ())],
        }
        for phase in item.phases
    ]
    return {"name": item.name, "title": item.title, "subscale": item.subscale, "phases": phases}


def create_app(client: Client, visit_api: Blueprint, key: str, demo: bool) -> Flask:
    app = Flask(__name__)
    _guard(app, client, key)
    app.register_blueprint(visit_api)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/report.css")
    def style() -> Response:
        return Response(report_style(), mimetype="text/css")

    @app.post("/api/about")
    def about() -> dict[str, Any]:
        description = client.describe_unless_away(timeout_s=1) or pb.DescribeResponse()
        return {
            "items": [_item(item) for item in ITEMS],
            "bones": {"body": UPPER_BODY_BONES, "hand": HAND_BONES},
            "caller": description.caller,
            "blinded": client.access.blinded or description.role == "blinded",
            "demo": demo,
            "redcap_warning": DICTIONARY_WARNING,
        }

    @app.post(f"/api/records/<any({', '.join(_RECORD_CALLS)}):method>")
    def records(method: str) -> dict[str, Any]:
        try:
            message = json_format.Parse(request.get_data(), getattr(rpb, f"{method}Request")())
        except (json_format.ParseError, UnicodeError) as error:
            raise InputError(f"The request is wrong: {error}") from error
        return as_json(g.client.call(getattr(client.records, method), message))

    @app.post("/api/withdraw/<uuid:visit_id>")
    def withdraw(visit_id: UUID) -> dict[str, Any]:
        asked = rpb.WithdrawConsentRequest(visit_id=str(visit_id))
        return as_json(g.client.call(client.records.WithdrawConsent, asked, ERASURE_TIMEOUT_S))

    @app.post("/api/patient/<uuid:patient_id>")
    def patient(patient_id: UUID) -> dict[str, Any]:
        return progress(g.client, str(patient_id), request.args.get("item", ""))

    def fetched(trial_id: object, want_motion: bool) -> rpb.GetTrialResponse:
        found: rpb.GetTrialResponse = g.client.call(
            client.records.GetTrial, rpb.GetTrialRequest(trial_id=str(trial_id), want_motion=want_motion)
        )
        return found

    @app.post("/api/movement/<uuid:trial_id>")
    def movement(trial_id: UUID) -> dict[str, Any]:
        own = fetched(trial_id, True)
        other_id = replay.other_arms_trial(g.client, own.trial)
        other = replay.movement(fetched(other_id, True).trajectories) if other_id else None
        return {"own": replay.movement(own.trajectories), "other_arm": other and other["series"]}

    @app.post("/api/video/<uuid:trial_id>")
    def video(trial_id: UUID) -> dict[str, Any]:
        return replay.video_page(g.client, fetched(trial_id, False).trial, request.args.get("token", ""))

    @app.post("/api/report/<uuid:visit_id>")
    def report(visit_id: UUID) -> dict[str, Any]:
        return {"html": report_body(full_visit(g.client, str(visit_id)))}

    @app.post(f"/api/export/<any({', '.join(_EXPORTS)}):kind>/<uuid:visit_id>")
    def export(kind: str, visit_id: UUID) -> dict[str, Any]:
        files = _EXPORTS[kind]([full_visit(g.client, str(visit_id))])
        return {name: base64.b64encode(data).decode() for name, data in files.items()}

    return app
