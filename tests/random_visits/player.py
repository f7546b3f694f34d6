"""Plays one visit: Ann and Cy on two pages of a console, and Bob, a second rater, straight on the server."""

import html
import random
import uuid
from collections import Counter
from contextlib import contextmanager, suppress

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client, ServerError
from aratlive.edge_client.console.viewfinder import Viewfinder
from aratlive.edge_client.export.report import report_body
from aratlive.edge_client.export.visits import full_visit
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.protocol.items import find_item
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import free_address
from tests.random_visits import paper_form as paper
from tests.random_visits.room import Cameras, Room
from tests.support import RENDERED, ask

NOTE = "note"  # treated as one more box
PAGES = ("Ann", "Cy")
# How often each thing happens, while the visit is open and once it is signed.
OPEN = {"key": 50, "click": 8, "record": 2, "look": 14, "note": 2, "sync": 10, "line": 4, "kill": 2, "bob": 9}
OPEN |= {"rate": 2, "decide": 4, "settle": 2, "sign": 1}
SIGNED = {"key": 2, "look": 2, "sync": 2, "line": 1, "kill": 1, "rate": 3, "amend": 4, "bob": 2, "settle": 1}


def form_of_view(view):
    words = {
        (arm, item): cell["words"].removesuffix(" by hand")
        for arm, cells in view["cells"].items()
        for item, cell in cells.items()
        if cell["is_entered"]
    }
    return {box: int(text) if text.isdigit() else text for box, text in words.items()}


def form_of_visit(visit):
    def value(entry):
        if entry.kind == rpb.ENTRY_KIND_NOT_TESTED:
            return paper.NOT_TESTED
        return f"{entry.score} by skip" if entry.kind == rpb.ENTRY_KIND_CREDITED else entry.score

    return {(pb.Side.Name(e.side)[5:].lower(), e.item): value(e) for e in visit.entries}


def differences(before, after):
    return {box: after.get(box) for box in before | after if before.get(box) != after.get(box)}


def title(box):
    return f"{find_item(box[1]).title}, {box[0]} arm"


class Player:
    def __init__(self, room, bob, seed, counts):
        self.room, self.bob, self.rng, self.counts = room, bob, random.Random(seed), counts
        self.id, self.has_bob = str(uuid.uuid4()), seed % 3 > 0
        self.code = f"P{seed // 4}"  # four visits to a patient, so that reports have a history
        self.form, self.pages = {}, {}
        self.bob_wrote = False  # since the room and the server last agreed
        self.bobs_copy, self.report, self.lapsed = None, None, {}
        self.skip_order, self.attempt_count = [], 0
        # Accepted entries that nobody who saw them has replaced: (who, box, value).
        self.promises = set()
        self.replaced = {"room": set(), "Bob": set()}  # what each saw and replaced, as (box, value)

    def play(self):
        self.room.client.line.state = self.rng.choice(["up", "up", "down"])
        beginning = {"visit_id": self.id, "code": self.code, "side": self.rng.choice(paper.ARMS)}
        for _ in range(self.rng.choice([1, 2])):
            assert self.room.post("begin", beginning | {"video_consent": False}) == {}
        self.pages = dict.fromkeys(PAGES, self.view())
        assert self.pages["Ann"]["side"] == beginning["side"]
        for _ in range(self.rng.randrange(10, 90)):
            self.step()
        self.finish()
        for _ in range(self.rng.randrange(3, 14)):
            self.step()
        self.settle()
        assert len(ask(self.bob, "ListTrials", visit_id=self.id).trials) == self.attempt_count, (
            "each is stored once"
        )

    def step(self):
        weights = SIGNED if self.report else OPEN
        getattr(
            self, self.rng.choices(list(weights), list(weights.values()))[0].replace("bob", "bob_writes")
        )()
        self.room.wait_for_captures()
        self.view()
        if self.report:
            assert self.stored_report() == self.report, "a signed report changes only by an amendment"

    # What the room shows

    def view(self):
        view = self.room.post(f"run/{self.id}")
        if "error" in view:
            assert self.report and self.room.client.line.state != "up", (
                view
            )  # only a signed visit is not kept
            return self.pages["Ann"]
        form = form_of_view(view)
        paper.check_credits(form)
        assert view["totals"] == paper.totals(form)
        assert self.bob_wrote or form == self.form, "only a person changes the form"
        self.form = form
        return view

    def look(self):
        self.pages[self.rng.choice(PAGES)] = self.view()

    def promise(self, who, before, after, box=None):
        """Credits are promised only by Bob, since a skip from the room yields to any score."""
        for changed, value in differences(before, after).items():
            self.promises -= {(w, changed, before.get(changed)) for w in ("room", "Bob")}
            self.replaced[who].add((changed, before.get(changed)))
            if who == "room":
                self.promises -= {p for p in self.promises if p[:2] == (who, changed)}
            if who == "Bob" or changed == box or (box is None and value == paper.NOT_TESTED):
                self.promises.add((who, changed, value))

    def act(self, page, action, expected=None, box=None):
        """`expected` gives the form that the action leaves, from the one that the page shows."""
        shown, now = self.pages[page], self.view()
        answer = self.room.post(f"act/{self.id}", {"seen": shown["version"], **action}, page)
        if "error" in answer:
            is_stale = shown["version"] != now["version"]
            excuses = ("being recorded", "is signed", "No item is open", "server")
            assert is_stale or any(excuse in answer["error"] for excuse in excuses), (action, answer)
            self.counts["stale actions refused" if is_stale else "other actions refused"] += 1
            self.pages[page] = self.view()
            return False
        if expected:
            assert form_of_view(shown) == self.form, "no action lands on a form that was not shown"
            after = expected(self.form)
            assert form_of_view(answer) == after, action
            # Even one that leaves the box as it is takes the place of an entry shown as not saved.
            self.promises -= {p for p in self.promises if p[:2] == ("room", box) and p[2] != after.get(box)}
            self.promise("room", self.form, after, box)
            self.form = after
            self.counts["entries accepted"] += 1
        self.pages[page] = answer
        return True

    def some_page(self):
        page = self.rng.choices(PAGES, [6, 1])[0]
        if self.rng.random() < 0.8:
            self.pages[page] = self.view()
        return page, self.pages[page]

    def key(self):
        page, view = self.some_page()
        key = self.rng.choice([*"00123333n", "delete", "u", "tap", "tap", "tap", "hold"])
        stage = view["stage"]
        if key in ("tap", "hold"):
            offer = stage["main" if key == "tap" else "other"]
            # Recording has an event of its own, because scoring takes most of the time.
            action = offer["action"] if offer and offer["action"]["name"] not in ("finish", "start") else None
            if action and key == "tap" and "Given" in stage["status"]:
                assert action["name"] == "next", "the pedal never replaces an entry"
        elif key == "u":
            action = {"name": "undo"} if view["skipped"] else None
        elif stage["item"]:
            score = int(key) if key.isdigit() else None
            action = {"name": "clear"} if key == "delete" else {"name": "give", "score": score}
        else:
            action = None
        if action:
            self.take(page, action)

    def take(self, page, action):
        view = self.pages[page]
        arm, box = view["side"], (view["side"], view["stage"]["item"])
        match action["name"]:
            case "give":
                value = paper.NOT_TESTED if action["score"] is None else action["score"]
                self.act(page, action, lambda form: paper.write(form, box, value), box)
            case "clear":
                self.act(page, action, lambda form: paper.write(form, box, None), box)
            case "skip":
                if self.act(page, action, lambda form: paper.skip(form, arm, action["subscale"])):
                    self.skip_order.append((arm, action["subscale"]))
            case "undo":
                ours = [name for a, name in self.skip_order if a == arm and name in view["skipped"]]
                last = action.get("subscale") or (ours or view["skipped"])[-1]
                self.act(page, action, lambda form: paper.unskip(form, arm, last))
            case "end":
                self.act(page, action)
                while (state := self.room.journal.get(self.id)) and state.recording:
                    pass
            case _:
                self.act(page, action)

    def click(self):
        page, view = self.some_page()
        actions = [{"name": "open", "item": self.rng.choice(paper.ITEMS)}]
        actions += [{"name": "open", "item": self.rng.choice(list(paper.SUBSCALES.values()))[0]}]
        actions += [{"name": "skip", "subscale": name} for name in view["skippable"]]
        actions += [{"name": "undo", "subscale": name} for name in view["skipped"]]
        actions += [{"name": "open", "side": self.rng.choice(paper.ARMS)}] * (self.rng.random() < 0.4)
        self.take(page, self.rng.choice(actions))

    def record(self):
        page, _ = self.some_page()
        if self.act(page, {"name": "start"}):
            self.attempt_count += 1
            self.counts["attempts"] += 1
            if self.rng.random() < 0.7:
                self.take(page, {"name": self.rng.choice(["end", "end", "cancel"])})

    def note(self):
        page, view = self.some_page()
        text, now = uuid.uuid4().hex[:6], self.view()["note"]
        action = {"name": "note", "seen": 0, "note": text, "seen_note": view["note"]}
        if "error" not in self.room.post(f"act/{self.id}", action, page):
            assert view["note"] == now, "no note replaces one that was not shown"
            self.promise("room", {NOTE: now}, {NOTE: text}, NOTE)

    def decide(self):
        self.pages["Ann"] = view = self.view()
        for conflict in view["conflicts"][:1]:
            self.counts["clashes decided"] += 1
            mine = [p for p in self.promises if p[0] == "room" and self.names(conflict, p[1])]
            if conflict["can_insist"] and self.rng.random() < 0.5:
                after = self.room.post(
                    f"act/{self.id}", {"name": "insist", "id": conflict["id"], "seen": view["version"]}
                )
                before, self.form = self.form, form_of_view(after)
                assert all((self.form | {NOTE: after["note"]}).get(box) == value for _, box, value in mine)
                self.promise("room", before | {NOTE: view["note"]}, self.form | {NOTE: after["note"]}, ())
                self.promises |= set(mine)
            else:
                assert self.act("Ann", {"name": "concede", "id": conflict["id"]})
                self.promises -= set(mine)

    @staticmethod
    def names(conflict, box):
        return conflict["words"].startswith(
            "Not saved: The note" if box == NOTE else f"Not saved: {title(box)}"
        )

    # Faults

    def line(self):
        self.room.client.line.state = state = self.rng.choice(["up", "down", "deaf"])
        self.counts["outages"] += state != "up"

    def kill(self):
        before = self.view()
        self.room.kill_and_restart()
        self.counts["consoles killed"] += 1
        if not before["signature"]:
            after = self.view()
            assert (after["side"], after["stage"]["item"]) == (before["side"], before["stage"]["item"])
            assert (after["note"], after["conflicts"]) == (before["note"], before["conflicts"])

    def sync(self):
        self.room.outbox.sync(self.id)
        self.room.outbox._due_s.clear()
        with suppress(ServerError):
            self.room.outbox.send_waiting_trials()

    def settle(self):
        """With the server back, the two must agree, and every promise must be kept or shown as not kept."""
        self.room.client.line.state = "up"
        self.pages["Ann"] = self.view()
        self.take("Ann", {"name": "cancel"})
        self.room.wait_for_captures()
        self.sync()
        self.sync()
        view, stored = self.view(), self.stored()
        assert (self.form, view["note"], view["warning"]) == (form_of_visit(stored), stored.note, "")
        sums = {(pb.Side.Name(t.side)[5:].lower(), t.name): (t.low, t.high) for t in stored.totals}
        assert {
            key: str(low) if low == high else f"{low} to {high}" for key, (low, high) in sums.items()
        } == {
            (arm, name): text
            for arm, named in paper.totals(self.form).items()
            for name, text in named.items()
        }
        # The room saw what it replaced, even if Bob has since changed that and changed it back. To fill an
        # empty box replaces nothing.
        for box, value in self.replaced["room"]:
            if value is None or (box, value) in self.replaced["Bob"]:
                self.promises.discard(("Bob", box, value))
        self.replaced = {"room": set(), "Bob": set()}
        for who, box, value in self.promises:
            is_listed = who == "room" and any(self.names(conflict, box) for conflict in view["conflicts"])
            assert (self.form | {NOTE: stored.note}).get(box) == value or is_listed, ("lost", who, box, value)
        assert not list(self.room.spool.glob("*.trial"))
        self.bob_wrote = False
        return view

    # The second rater

    def stored(self):
        try:
            return ask(self.bob, "GetVisit", visit_id=self.id).visit
        except ServerError as error:
            assert error.code.name == "NOT_FOUND"
            return None

    def bob_writes(self):
        now = self.stored()
        if not (self.has_bob and now):
            return
        seen = self.bobs_copy = self.bobs_copy if self.bobs_copy and self.rng.random() < 0.3 else now
        before = form_of_visit(seen) | {NOTE: seen.note}
        form, request = form_of_visit(seen), rpb.UpdateVisitRequest(visit_id=self.id, revision=seen.revision)
        if seen.skips and self.rng.random() < 0.5:
            request.skip.CopyFrom(skip := self.rng.choice(seen.skips))
            after = paper.skip(form, pb.Side.Name(skip.side)[5:].lower(), skip.subscale) | {NOTE: seen.note}
        elif self.rng.random() < 0.15:
            request.note = uuid.uuid4().hex[:6]
            after = form | {NOTE: request.note}
        else:
            # Mostly where the room has been, or they would seldom meet.
            box = self.rng.choice(
                [*self.form, ("right", "block-10cm"), (self.view()["side"], self.rng.choice(paper.ITEMS))]
            )
            value = self.rng.choice([0, 1, 2, 3, 3, paper.NOT_TESTED, None])
            kind = {None: "UNSPECIFIED", paper.NOT_TESTED: "NOT_TESTED"}.get(value, "PERFORMED")
            score = value if kind == "PERFORMED" else None
            request.entries.add(
                side=f"SIDE_{box[0].upper()}", item=box[1], kind=f"ENTRY_KIND_{kind}", score=score
            )
            after = paper.write(form, box, value) | {NOTE: seen.note}
        try:
            visit = self.bob.call(self.bob.records.UpdateVisit, request).visit
        except ServerError as error:
            assert error.stale == (seen.revision != now.revision) and (error.stale or self.report), error
            self.counts["stale writes refused"] += error.stale
            return
        assert seen.revision == now.revision and not self.report
        assert form_of_visit(visit) | {NOTE: visit.note} == after
        self.promise("Bob", before, after)
        self.bob_wrote = True
        self.counts["second rater's writes"] += 1

    def rate(self):
        for trial in ask(self.bob, "ListTrials", visit_id=self.id).trials[:2]:
            marks = {self.rng.choice(["impaired", "unimpaired"]): ["TS", "SAT"]}
            rating = rpb.Rating(
                score=self.rng.randrange(4), phases=[rpb.PhaseRating(phase=pb.PHASE_MTR, **marks)]
            )
            ask(self.bob, "RateTrial", trial_id=trial.id, rating=rating)
            self.counts["ratings after signing"] += bool(self.report)

    # Signing and amending

    def stored_report(self):
        return html.unescape(report_body(full_visit(self.bob, self.id)))

    def sign(self):
        page, _ = self.some_page()
        if self.rng.random() < 0.5:
            self.act(page, {"name": "mark_open"}, paper.fill_in)
        self.try_to_sign(page)

    def try_to_sign(self, page):
        shown = self.pages[page]
        seen = {"seen": shown["version"], "seen_note": shown["note"], "seen_deficits": shown["deficits"]}
        self.room.post(f"act/{self.id}", {"name": "sign", **seen}, page)
        if (stored := self.stored()) and stored.HasField("signature"):
            self.report = self.stored_report()
            assert (form_of_visit(stored), stored.note) == (form_of_view(shown), shown["note"]), (
                "as it was shown"
            )
            assert all(words in self.report for words in shown["deficits"].values())
            assert form_of_visit(stored) == paper.fill_in(form_of_visit(stored))

    def finish(self):
        while self.settle()["conflicts"]:
            self.decide()
        if self.report:
            return
        if not self.form:
            self.pages["Ann"] = self.view()
            self.take("Ann", {"name": "open", "item": "ball"})
            self.take("Ann", {"name": "give", "score": 1})
        self.pages["Ann"] = self.view()
        assert self.act("Ann", {"name": "mark_open"}, paper.fill_in)
        self.pages["Ann"] = self.settle()
        self.try_to_sign("Ann")
        assert self.report, "a whole form can be signed"

    def amend(self):
        page, view = self.some_page()
        deciding = [
            (arm, items[n]) for arm, _ in self.form for items in paper.SUBSCALES.values() for n in (0, 1)
        ]
        box = self.rng.choice(self.rng.choice([deciding, deciding, [*self.form, ("left", "ball")]]))
        score, reason = self.rng.choice([0, 2, 3, 3, None]), uuid.uuid4().hex
        action = {"name": "amend", "side": box[0], "item": box[1], "score": score, "reason": reason}
        before = form_of_visit(self.stored())
        self.room.post(f"act/{self.id}", action | {"seen": view["version"]}, page)
        stored = self.stored()
        if not any(amendment.reason == reason for amendment in stored.amendments):
            return
        assert form_of_view(view) == before, "no amendment lands on a form that was not shown"
        after = paper.amend(before, box, paper.NOT_TESTED if score is None else score, self.lapsed)
        assert form_of_visit(stored) == after
        self.report = self.stored_report()
        listed = self.report.split(reason)[1]
        assert f"by <bdi>{page}</bdi>. Reason: <bdi>{reason}" in self.report
        for changed, value in differences(before, after).items():
            assert f"{title(changed)}: from {before.get(changed, 'no entry')} to {value}" in listed
        self.promise("Bob", before, after)
        self.bob_wrote = True  # the room may not have heard the answer
        self.counts["amendments"] += 1


@contextmanager
def playing(address, folder, points):
    """Gives a function that plays the visit of one seed, and the counts of what has happened."""
    counts, reports = Counter(), {}
    viewfinder = Viewfinder(Cameras(Recording(RENDERED["trunk-lean"]).cameras))

    def play(seed):
        room = Room(address, nowhere, folder / str(seed), viewfinder, points[:-1])
        player = Player(room, bob, seed, counts)
        try:
            player.play()
        finally:
            room.close()
        # Nor does a signed report change when one of its patient's earlier visits is amended.
        for earlier in reports.setdefault(player.code, [])[-1:]:
            entry = earlier.stored().entries[0]
            entry = rpb.Entry(
                side=entry.side, item=entry.item, kind="ENTRY_KIND_PERFORMED", score=(entry.score + 1) % 4
            )
            ask(bob, "UpdateVisit", visit_id=earlier.id, entries=[entry], reason="Later")
            assert player.stored_report() == player.report
        reports[player.code].append(player)
        counts["visits"] += 1

    with Client(Access(address=address, rater="Bob")) as bob, Client(free_address()) as nowhere:
        yield play, counts
