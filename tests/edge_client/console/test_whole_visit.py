"""The console's straight path, and its guards, in Chromium."""

import csv
import json
import re
import signal
import threading
import uuid
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import psutil
from fhir.resources.R4B.bundle import Bundle
from playwright.sync_api import expect

from tests.browser import Console, choose, inspect, needs_browser, new_page, tab_to, type_into
from tests.cameras import MjpegCamera
from tests.clinic import NOTE, PATIENT, RATER, begin, downloads, press, sees, total_is
from tests.deployment import free_address, wait_for
from tests.support import RENDERED, ask

pytestmark = needs_browser


def test_a_whole_visit_by_keyboard(clinic, page):
    expect(page.get_by_text("There are none.")).to_be_visible()
    inspect(page, "home")
    visit_id = begin(page, PATIENT)
    sees(page, "✓ Ready")
    inspect(page, "ready")

    # Grasp: two presses confirm an item. Then a skip, its undo, and the skip again.
    page.keyboard.press("Space")
    sees(page, "Recording")
    expect(page.locator(".phases .done").first).to_contain_text(re.compile(r"Reach3\d\d%"))
    sees(page, "Score 3")
    assert page.get_by_text("Skip").count() == 0, "not before the score is confirmed"
    inspect(page, "result")
    press(page, "Space", "3 to 57")
    sees(page, "Skip 5 items?")
    press(page, "Space", "18 to 57")
    press(page, "u", "3 to 57")
    sees(page, "Not ready", "2.5 cm block")
    choose(page, "button", "Skip the rest of grasp")
    total_is(page, "18 to 57")

    # Grip: a held key redoes, the spill is a question, and the rest are given by hand.
    sees(page, "✓ Ready", "Pour")
    page.keyboard.press("Space")
    sees(page, "Only you can tell")
    page.keyboard.down("Space")
    sees(page, "Recording")
    page.keyboard.up("Space")
    sees(page, "Only you can tell")
    inspect(page, "question")
    page.reload()
    sees(page, "Only you can tell", "Pour")
    press(page, "2", "20 to 56")
    press(page, "1", "21 to 54")
    press(page, "0", "21 to 51")
    press(page, "n", "21 to 51")

    # Pinch: an attempt is cancelled, and the console is killed.
    sees(page, "Ready", "Bearing, thumb and ring")
    page.keyboard.press("Space")
    sees(page, "Recording")
    page.keyboard.press("r")
    expect(page.locator(".findings")).to_contain_text("The last attempt was cancelled.")
    inspect(page, "cancelled")
    wait_for(lambda: len(ask(clinic.client, "ListTrials", visit_id=visit_id).trials) == 4)
    clinic.console.kill()
    expect(page.get_by_role("alert")).to_contain_text("The console has stopped")
    clinic.console.start()
    expect(page.get_by_role("alert")).to_be_hidden()
    press(page, "0", "21 to 48")
    press(page, "0", "21 to 45")
    sees(page, "Skip 4 items?")
    press(page, "Space", "21 to 33")

    # Gross: the server dies, and the attempt is scored when it is back.
    sees(page, "✓ Ready", "Hand behind the head")
    with clinic.server_away():
        page.keyboard.press("Space")
        sees(page, "Saved, to be scored later")
        inspect(page, "away")
    expect(page.locator("#pedal")).to_contain_text("onfirm 3")
    press(page, "Space", "24 to 33")
    sees(page, "Skip 2 items?")
    press(page, "Space", "30 to 33")
    inspect(page, "arm-done")
    page.keyboard.press("r")

    expect(page.get_by_text("marked as preliminary")).to_be_visible()
    type_into(page, "Note", NOTE)
    inspect(page, "unsigned")
    choose(page, "button", "Sign and lock")
    expect(page.locator("#signed")).to_contain_text(RATER)
    expect(page.locator("h1")).to_contain_text(PATIENT)
    expect(page.get_by_text(NOTE)).to_be_visible()
    sums = page.locator("tr.sum td:last-child").all_inner_texts()
    assert sums == ["18", "3 to 6", "0", "9", "30 to 33"]
    inspect(page, "signed")

    rows = list(csv.DictReader(downloads(page, "CSV", 1)["arat.csv"].splitlines()))
    assert [(row["kind"][0], row["score"]) for row in rows] == [
        *[("p", "3"), *[("c", "3")] * 5],
        *[("p", "2"), ("p", "1"), ("p", "0"), ("n", "")],
        *[("p", "0"), ("p", "0"), *[("c", "0")] * 4],
        *[("p", "3"), ("c", "3"), ("c", "3")],
    ]
    assert {(r["patient"], r["signed_by"], r["note"], r["status"]) for r in rows} == {
        (f"'{PATIENT}", RATER, f"'{NOTE}", "final")
    }
    (record,) = csv.DictReader(downloads(page, "REDCap", 2)["redcap_import.csv"].splitlines())
    assert [record[f"arat_right_{name}"] for name in ("grasp", "grip", "pinch", "total")] == [
        "18",
        "",
        "0",
        "",
    ]
    bundle = Bundle.model_validate_json(downloads(page, "FHIR", 1)["fhir.json"])
    total = bundle.entry[-1].resource
    assert (total.status, total.valueRange.low.value, total.valueRange.high.value) == ("final", 30, 33)

    for name, keys in (("Arm", "Right"), ("Item", "Washer"), ("Score", "0")):
        tab_to(page, page.get_by_role("combobox", name=name))
        page.keyboard.type(keys)
    type_into(page, "Reason", "<i>late</i>")
    page.keyboard.press("Enter")
    choose(page, "button", "Make this amendment")
    expect(page.get_by_text("Reason: <i>late</i>")).to_be_visible()
    expect(page.locator(".amendment")).to_have_text("Washer over the bolt, right arm: from not tested to 0")
    inspect(page, "amended")
    total_is(page, "30")

    choose(page, "button", "Report")
    for text in (PATIENT, RATER, NOTE, "not a certified medical device", "The models were checked on"):
        expect(page.locator("article")).to_contain_text(text)
    heading, first_row = (page.locator("article tr").nth(n).bounding_box() for n in (0, 1))
    assert (first_row["x"], first_row["width"]) == (heading["x"], heading["width"]), (
        "no page's style upsets it"
    )
    inspect(page, "report")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="Letter"))) == 1
    assert len(ask(clinic.client, "ListTrials").trials) == 5


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_site_in_the_same_browser_can_neither_read_nor_drive_it(clinic, page):
    visits, patients = ask(clinic.client, "ListVisits").visits, ask(clinic.client, "ListPatients").patients
    origin = clinic.console.origin
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        other = page.context.new_page()
        other.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    script = """([url, options]) => fetch(url, {method: "POST", credentials: "include", ...options})
    .then((response) => response.text(), () => "")"""
    body = json.dumps({"visit_id": str(uuid.uuid4()), "code": "x", "side": "left", "video_consent": False})
    key = clinic.console.url.split("key=")[1]
    for options in ({}, {"mode": "no-cors"}, {"headers": {"Console-Key": key}}):
        assert other.evaluate(script, [f"{origin}/api/begin", options | {"body": body}]) == ""
    assert other.evaluate("localStorage.length + document.cookie.length") == 0
    with other.expect_console_message(lambda message: "frame-ancestors" in message.text):
        other.set_content(f'<iframe src="{origin}/"></iframe>')
    listed = page.evaluate("import('/static/api.js').then(({call}) => call('visits'))")["rows"]
    assert [row["id"] for row in listed] == [visit.id for visit in visits]
    assert ask(clinic.client, "ListPatients").patients == patients

    def status(headers):
        request = Request(f"{origin}/api/about", b"{}", headers)
        try:
            return build_opener(ProxyHandler({})).open(request).status
        except HTTPError as error:
            return error.code

    keyed = {"Console-Key": key}
    assert [status(keyed), status({}), status(keyed | {"Host": "rebound.example"})] == [200, 403, 400]


def test_with_no_camera_a_visit_is_scored_by_hand_and_the_consoles_own_server_is_restarted(clinic, tmp_path):
    (tmp_path / "rig.toml").write_text(f'[cameras.front]\ndevice = "http://{free_address()}/"\n')
    with (
        Console("--rig", tmp_path / "rig.toml", data_dir=tmp_path) as console,
        new_page(clinic.browser) as page,
    ):
        page.goto(console.url)
        type_into(page, "Your name", "Ann")
        begin(page, "no camera")
        expect(page.locator(".findings")).to_contain_text("front")
        press(page, "2", "2 to 56")
        (server,) = psutil.Process(console.process.pid).children()
        server.kill()
        press(page, "1", "3 to 54")
        choose(page, "button", "Finish and sign")
        choose(page, "button", "Mark the 17 open items as not tested")
        expect(page.get_by_text("everything is marked as preliminary")).to_be_visible()
        expect(page.get_by_role("button", name="Mark the")).to_have_count(0)
        expect(page.get_by_role("button", name="Report")).to_be_enabled()
        choose(page, "button", "Sign and lock")
        expect(page.locator("#signed")).to_contain_text("Ann")


def test_an_erasure_or_ctrl_c_ends_a_live_recording_and_neither_is_scored(clinic, tmp_path):
    with ExitStack() as stack:
        camera = stack.enter_context(MjpegCamera(RENDERED["normal"] / "ipsilateral.mp4"))
        (tmp_path / "rig.toml").write_text(f'[cameras.side]\ndevice = "{camera.url}"\n')
        options = ["--rig", tmp_path / "rig.toml", "--server", clinic.server.address]
        console = stack.enter_context(Console(*options, data_dir=tmp_path / "room"))
        page = stack.enter_context(new_page(clinic.browser))
        page.goto(console.url)
        type_into(page, "Your name", "Ann")
        visit_id = begin(page, "to be erased")
        page.keyboard.press("Space")
        sees(page, "Recording")
        clinic.wait_for_scores(visit_id, {})
        ask(clinic.client, "ErasePatient", patient_id=clinic.stored(visit_id).patient.id)
        expect(page.get_by_role("alert")).to_contain_text("erased")
        expect(page.locator("main")).to_be_empty()
        wait_for(lambda: not [*tmp_path.rglob("*.trial"), *tmp_path.rglob("visits-*/*.json")], timeout_s=40)

        choose(page, "link", "Visits")
        begin(page)
        page.keyboard.press("Space")
        sees(page, re.compile("Recording [1-9]"))
        console.process.send_signal(signal.SIGINT)
        assert console.process.wait(60) == 0
        console.kill()
        console.start()
        expect(page.locator(".findings")).to_contain_text("The last attempt was cut off.")
