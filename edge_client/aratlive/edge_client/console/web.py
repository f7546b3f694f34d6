"""The console's pages and their API.

Every call needs a key that only the page we opened has. It travels in a header, which another site can
neither read nor send, and not in a cookie, which every port of this host would be given.
"""

import base64
import secrets
from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import unquote
from uuid import UUID

from flask import Flask, Response, abort, g, request
from google.protobuf import json_format
from pydantic import BaseModel

from aratlive.edge_client.client import Client, ServerError
from aratlive.edge_client.console import replay
from aratlive.edge_client.console.cameras import Cameras
from aratlive.edge_client.console.station import Station, as_json
from aratlive.edge_client.console.viewfinder import Scene, Viewfinder
from aratlive.edge_client.export.fhir import fhir
from aratlive.edge_client.export.redcap import redcap
from aratlive.edge_client.export.report import report_body, report_style
from aratlive.edge_client.export.spreadsheet import tidy_csv
from aratlive.edge_client.export.visits import visit_and_history
from aratlive.edge_client.toml_file import validated
from aratlive.models.arat.elements import TITLES, elements_of
from aratlive.models.arat.items import ITEMS, find_item
from aratlive.models.arat.set_up import set_up
from aratlive.models.errors import AratliveError, InputError
from aratlive.models.landmarks import HAND_BONES, UPPER_BODY_BONES
from aratlive.v1 import records_pb2 as rpb

MAX_REQUEST_BYTES = 2**18
_RECORD_CALLS = (
    *("CreatePatient", "ListPatients", "CreateVisit", "GetVisit", "ListVisits", "UpdateVisit", "SignVisit"),
    *("WithdrawConsent", "ListTrials", "GetTrial", "RateTrial"),
)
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


class _Place(BaseModel):
    visit_id: UUID
    item: str
    side: Literal["left", "right"]
    shown: int = -1  # the version of the scene that the page has


def _place() -> _Place:
    place = validated(_Place, request.json, "The request's")
    find_item(place.item)
    return place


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
    def explain(error: AratliveError) -> tuple[dict[str, str], int]:
        if isinstance(error, ServerError):
            return ({"error": str(error)}, 503) if error.retryable else ({"error": error.details}, 400)
        return {"error": str(error)}, 400


def create_app(
    client: Client, cameras: Cameras, station: Station, key: str, pinned_bundle: str, demo: bool
) -> Flask:
    app, viewfinder = Flask(__name__), Viewfinder(cameras)
    _guard(app, client, key)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/report.css")
    def style() -> Response:
        return Response(report_style(), mimetype="text/css")

    @app.post("/api/about")
    def about() -> dict[str, Any]:
        description = client.describe(timeout_s=3)
        items = [
            {"name": item.name, "title": item.title, "subscale": item.subscale, "set_up": set_up(item)}
            | {
                "phases": [
                    {
                        "phase": f"PHASE_{p.name}",
                        "elements": [[e.name, TITLES[e]] for e in elements_of(item, p)],
                    }
                    for p in item.phases
                ]
            }
            for item in ITEMS
        ]
        return {
            "items": items,
            "bones": {"body": UPPER_BODY_BONES, "hand": HAND_BONES},
            "caller": description.caller,
            "blinded": description.role == "blinded",
            "provenance": as_json(description.provenance),
            "pinned_bundle": pinned_bundle,
            "demo": demo,
        }

    @app.post(f"/api/records/<any({', '.join(_RECORD_CALLS)}):method>")
    def records(method: str) -> dict[str, Any]:
        try:
            message = json_format.Parse(request.get_data(), getattr(rpb, f"{method}Request")())
        except (json_format.ParseError, UnicodeError) as error:
            raise InputError(f"The request is wrong: {error}") from error
        return as_json(g.client.call(getattr(client.records, method), message))

    @app.post("/api/live")
    def live() -> dict[str, Any]:
        place = _place()
        attempt = station.attempts.get((str(place.visit_id), place.item, place.side))
        scene: Scene = (
            attempt.scene()
            if attempt and attempt.state == "capturing"
            else viewfinder.scene(place.item, place.side)
        )
        views = None if scene.version == place.shown else scene.views(cameras, place.side)
        return {
            "attempt": attempt and attempt.summary(),
            "problem": scene.problem,
            "version": scene.version,
            "views": views,
        }

    @app.post("/api/start")
    def start() -> dict[str, Any]:
        place = _place()
        station.start(str(place.visit_id), place.item, place.side)
        return {}

    @app.post("/api/<any(end, interrupt):how>")
    def stop(how: str) -> dict[str, Any]:
        station.stop(how == "interrupt")
        return {}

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
        return {"frames": replay.video(g.client, fetched(trial_id, False).trial)}

    @app.post("/api/report/<uuid:visit_id>")
    def report(visit_id: UUID) -> dict[str, Any]:
        return {"html": report_body(*visit_and_history(g.client, str(visit_id)))}

    @app.post(f"/api/export/<any({', '.join(_EXPORTS)}):kind>/<uuid:visit_id>")
    def export(kind: str, visit_id: UUID) -> dict[str, Any]:
        files = _EXPORTS[kind]([visit_and_history(g.client, str(visit_id))[0]])
        return {name: base64.b64encode(data).decode() for name, data in files.items()}

    return app
