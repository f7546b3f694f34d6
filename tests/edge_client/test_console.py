import csv
import re
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from fhir.resources.R4B.bundle import Bundle
from playwright.sync_api import expect

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.sources.recording import Recording
from aratlive.v1 import records_pb2 as rpb
from tests.browser import Console, browser_page, choose, inspect, needs_browser, tab_to, type_into
from tests.deployment import Server, free_address
from tests.support import RENDERED, ask, black_trial, new_visit, send

pytestmark = needs_browser

PATIENT, RATER = "=1+1<img src=x onerror=alert(1)>", 'Zoë "O\'Neil" <b>李</b>'
NOTE = '@SUM(A1), "مرحبا"; </textarea><script>alert(2)</script> {{ 7*7 }}'


@pytest.fixture
def clinic(tmp_path):
    with ExitStack() as clinic:
        clinic.server = clinic.enter_context(Server(tmp_path / "records"))
        clinic.console = clinic.enter_context(Console("--demo", "--server", clinic.server.address))
        clinic.client = clinic.enter_context(Client(Access(address=clinic.server.address, rater="Ann")))
        clinic.page = clinic.enter_context(browser_page())
        clinic.page.goto(clinic.console.url)
        yield clinic


def sees(page, status, item=""):
    expect(page.locator("h1")).to_contain_text(item)
    expect(page.get_by_role("status")).to_contain_text(status)


def total_is(page, text):
    expect(page.locator("tr.sum", has_text="Total").locator("td").last).to_have_text(text)


def press(page, key, total):
    page.keyboard.press(key)
    total_is(page, total)


def begin(page, code):
    type_into(page, "Your name", RATER)
    type_into(page, "Patient's code", code)
    page.keyboard.press("Enter")
    sees(page, "✓ Ready", "10 cm block")


def downloads(page, kind, count):
    found = []
    page.on("download", lambda download: found.append(download))
    choose(page, "button", kind)
    while len(found) < count:
        page.wait_for_event("download")
    return {one.suggested_filename: one.path().read_text(encoding="utf-8-sig") for one in found}


def test_a_whole_visit_by_keyboard(clinic):
    page = clinic.page
    expect(page.get_by_text("There are none.")).to_be_visible()
    inspect(page, "home")
    begin(page, PATIENT)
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
    page.keyboard.press("n")

    # Pinch: a cancelled attempt is deferred, and the console is killed.
    sees(page, "Ready", "Bearing, thumb and ring")
    page.keyboard.press("Space")
    sees(page, "Recording")
    page.keyboard.press("r")
    sees(page, "Could not see")
    inspect(page, "deferred")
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
    clinic.server.kill()
    page.keyboard.press("Space")
    sees(page, "Saved, to be scored later")
    clinic.server.start()
    expect(page.locator("#pedal")).to_contain_text("onfirm 3")
    press(page, "Space", "24 to 33")
    sees(page, "Skip 2 items?")
    press(page, "Space", "30 to 33")
    page.keyboard.press("Space")

    expect(page.get_by_text("marked as preliminary")).to_be_visible()
    type_into(page, "Note", NOTE)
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

    tab_to(page, page.get_by_role("combobox", name="Item"))
    page.keyboard.type("Washer")
    type_into(page, "Reason", "<i>late</i>")
    page.keyboard.press("Enter")
    expect(page.get_by_text("right washer: not tested to 0. Reason: <i>late</i>")).to_be_visible()
    total_is(page, "30")

    choose(page, "button", "Report")
    for text in (PATIENT, RATER, NOTE, "not a certified medical device", "The models were checked on"):
        expect(page.locator("article")).to_contain_text(text)
    inspect(page, "report")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="Letter"))) == 1
    assert len(ask(clinic.client, "ListTrials").trials) == 5


def test_review_keeps_the_machines_answer_beside_the_raters_and_can_hide_it(clinic, points):
    page, client = clinic.page, clinic.client
    visit = new_visit(client, PATIENT, video_consent=True)
    filmed = Recording(RENDERED["trunk-lean"])
    *_, last = client.assess(filmed, "block-5cm", "right", visit_id=visit.id)
    send(client, black_trial(), visit_id=visit.id)
    bare = send(client, points("lift-only")).trial_id
    send(client, points("normal"), visit_id=visit.id, side="SIDE_LEFT")
    type_into(page, "Your name", RATER)
    choose(page, "link", "Review")
    expect(page.locator("tbody tr").first).to_contain_text("Deferred")
    inspect(page, "queue")

    page.goto(f"{clinic.console.origin}/#/trial/{last.assessment.trial_id}")
    expect(page.locator("#machine")).to_contain_text("Machine: 2")
    expect(page.get_by_text("dashed: the other arm")).to_have_count(3)
    page.get_by_role("button", name=re.compile("^Trunk.*in transport")).click()
    carry = last.assessment.phases[2]
    assert carry.start_s < float(page.get_by_role("slider").input_value()) < carry.end_s
    inspect(page, "replay")
    page.locator("#task-score").select_option("1")
    transport = page.get_by_role("group", name="Transport")
    transport.get_by_label("End, s").fill(f"{carry.end_s - 0.25:.2f}")
    transport.get_by_label(re.compile("^Trunk")).select_option("unimpaired")
    page.get_by_label("Note").fill(NOTE)
    page.get_by_role("button", name="Save my rating").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    trial = ask(client, "GetTrial", trial_id=last.assessment.trial_id).trial
    (rating,) = trial.ratings
    assert (trial.assessment.task.score, rating.score, rating.rater, rating.note) == (2, 1, RATER, NOTE)
    assert rating.phases[2].end_s == pytest.approx(carry.end_s - 0.25, abs=0.01)
    assert list(rating.phases[2].unimpaired) == ["TS"]
    assert ask(client, "GetVisit", visit_id=visit.id).visit.entries[0].score == 1

    page.goto(f"{clinic.console.origin}/#/trial/{bare}")
    expect(page.get_by_role("img", name="From the side", exact=True)).to_be_visible()
    inspect(page, "skeleton")

    ask(client, "RateTrial", trial_id=bare, rating=rpb.Rating(score=0, note="Ann's secret"))
    choose(page, "link", "Review")
    page.get_by_label("Blinded").check()
    expect(page.locator("#who")).to_contain_text("Blinded")
    with page.expect_response("**/GetTrial") as answer:
        page.goto(f"{clinic.console.origin}/#/trial/{bare}")
    assert "assessment" not in answer.value.json()["trial"] and "secret" not in answer.value.text()
    expect(page.locator("#task-score")).to_be_visible()
    assert page.get_by_text("Machine").count() == 0


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_site_in_the_same_browser_can_neither_read_nor_drive_it(clinic):
    expect(clinic.page.get_by_text("There are none.")).to_be_visible()
    origin = clinic.console.origin
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        other = clinic.page.context.new_page()
        other.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    script = """([url, options]) => fetch(url, {method: "POST", body: '{"code": "x"}', credentials:
    "include", ...options}) .then((response) => response.text(), () => "")"""
    key = clinic.console.url.split("key=")[1]
    for options in ({}, {"mode": "no-cors"}, {"headers": {"Console-Key": key}}):
        assert other.evaluate(script, [f"{origin}/api/records/CreatePatient", options]) == ""
    assert other.evaluate("localStorage.length + document.cookie.length") == 0
    with other.expect_console_message(lambda message: "frame-ancestors" in message.text):
        other.set_content(f'<iframe src="{origin}/"></iframe>')
    assert not ask(clinic.client, "ListPatients").patients

    def status(headers):
        request = Request(f"{origin}/api/about", b"{}", headers)
        try:
            return build_opener(ProxyHandler({})).open(request).status
        except HTTPError as error:
            return error.code

    keyed = {"Console-Key": key}
    assert [status(keyed), status({}), status(keyed | {"Host": "rebound.example"})] == [200, 403, 400]


def test_with_no_camera_and_no_server_given_a_visit_is_still_scored_by_hand(tmp_path):
    (tmp_path / "rig.toml").write_text(f'[cameras.front]\ndevice = "http://{free_address()}/"\n')
    with Console("--rig", tmp_path / "rig.toml") as console, browser_page() as page:
        page.goto(console.url)
        type_into(page, "Your name", "Ann")
        type_into(page, "Patient's code", "no camera")
        page.keyboard.press("Enter")
        expect(page.locator(".findings")).to_contain_text("front")
        press(page, "2", "2 to 56")
