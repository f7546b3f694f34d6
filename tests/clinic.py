"""A console, its server and a page, and what a therapist does on that page."""

import re
import uuid
from contextlib import ExitStack, contextmanager, suppress

from playwright.sync_api import expect

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client, ServerError
from aratlive.models.protocol.items import ITEMS
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.browser import Console, choose, chromium, new_page, type_into
from tests.deployment import Server, wait_for
from tests.support import ask, new_visit

PATIENT, RATER = "=1+1<img src=x onerror=alert(1)>", 'Zoë "O\'Neil" <b>李</b>'
NOTE = '@SUM(A1), "مرحبا"; </textarea><script>alert(2)</script> {{ 7*7 }}'


class Clinic(ExitStack):
    """A file's tests share one. `client` is a second rater, Bob."""

    def __init__(self, folder):
        super().__init__()
        self.server = self.enter_context(Server(folder / "records"))
        self.room_data_dir = folder / "room"
        self.console = self.enter_context(
            Console("--demo", "--server", self.server.address, data_dir=self.room_data_dir)
        )
        self.client = self.enter_context(Client(Access(address=self.server.address, rater="Bob")))
        self.browser = self.enter_context(chromium())

    @contextmanager
    def page(self, rater=RATER):
        with new_page(self.browser) as page:
            page.goto(self.console.url)
            type_into(page, "Your name", rater)
            yield page

    @contextmanager
    def server_away(self):
        self.server.kill()
        try:
            yield
        finally:
            self.server.start()
            wait_for(self._server_answers)

    def _server_answers(self):
        with suppress(ServerError):
            return self.client.describe()

    def go(self, page, path):
        page.goto(f"{self.console.origin}/#/{path}")

    def stored(self, visit_id):
        return ask(self.client, "GetVisit", visit_id=visit_id).visit

    def wait_for_scores(self, visit_id, expected):
        """By arm and item, with None for not tested."""

        def scores():
            listed = ask(self.client, "ListVisits", page=rpb.Page(size=500)).visits
            return [
                {
                    (pb.Side.Name(e.side)[5:].lower(), e.item): e.score if e.HasField("score") else None
                    for e in v.entries
                }
                for v in listed
                if v.id == visit_id
            ]

        wait_for(lambda: scores() == [expected])

    def enter(self, visit_id, scores, side="SIDE_RIGHT", **fields):
        entries = [
            rpb.Entry(side=side, item=item, kind="ENTRY_KIND_PERFORMED", score=score)
            for item, score in scores.items()
        ]
        return ask(self.client, "UpdateVisit", visit_id=visit_id, entries=entries, **fields).visit

    def whole_visit(self, score=2):
        return self.enter(new_visit(self.client).id, {item.name: score for item in ITEMS})


def sees(page, status, item=""):
    expect(page.locator("h1")).to_contain_text(item)
    expect(page.get_by_role("status")).to_contain_text(status)


def total_is(page, text):
    expect(page.locator("tr.sum", has_text="Total").locator("td").last).to_have_text(text)


def press(page, key, total):
    """As a separate press: the page takes two of one key within half a second for a slip."""
    if getattr(page, "last_key", None) == key and key in "0123n":
        page.wait_for_timeout(550)
    page.last_key = key
    page.keyboard.press(key)
    total_is(page, total)


def begin(page, code=None, arm="Right"):
    """Gives the visit's id."""
    page.get_by_label("Arm to test first").select_option(label=arm)
    type_into(page, "Patient's code", code or uuid.uuid4().hex[:8])
    page.keyboard.press("Enter")
    sees(page, re.compile("[Rr]eady"), "10 cm block")
    return page.url.split("/")[-1]


def open_item(page, title):
    page.get_by_role("button", name=title).click()
    expect(page.locator("h1")).to_contain_text(title)


def cell(page, title):
    return page.get_by_role("row", name=title).locator("td").last


def record(page, outcome="Score 3"):
    page.keyboard.press("Space")
    sees(page, "Recording")
    sees(page, outcome)


def downloads(page, kind, count):
    found = []
    page.on("download", lambda download: found.append(download))
    choose(page, "button", kind)
    while len(found) < count:
        page.wait_for_event("download")
    return {one.suggested_filename: one.path().read_text(encoding="utf-8-sig") for one in found}
