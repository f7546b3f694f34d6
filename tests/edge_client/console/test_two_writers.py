"""Two people at one visit, and a signed visit, in Chromium. Bob writes straight to the server."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.browser import choose, inspect, needs_browser, type_into
from tests.clinic import begin, cell, press, sees, total_is
from tests.deployment import wait_for
from tests.support import ask, new_visit

pytestmark = needs_browser


@contextmanager
def left_stale(page):
    """The page hears nothing new, as in a tab that the browser has put to sleep."""
    held = []
    page.route("**/api/visit/*", lambda route: held.append(route))
    wait_for(lambda: page.wait_for_timeout(50) or held)
    yield
    page.unroute("**/api/visit/*")


def test_open_pages_follow_each_other_and_the_server(clinic, page):
    visit_id = begin(page)
    other = page.context.new_page()
    clinic.go(other, f"visit/{visit_id}")
    press(page, "2", "2 to 56")
    total_is(other, "2 to 56")
    clinic.wait_for_scores(visit_id, {("right", "block-10cm"): 2})
    clinic.enter(visit_id, {"ball": 1}, note="Tired.")
    total_is(page, "3 to 54")
    expect(other.get_by_label("Note")).to_have_value("Tired.")
    choose(other, "button", "Report")
    expect(other.locator("article")).to_contain_text("3 to 54")
    clinic.enter(visit_id, {"stone": 3})
    expect(other.locator("article")).to_contain_text("6 to 54")


def test_a_stale_page_cannot_mark_new_scores_as_not_tested(clinic, page):
    visit = clinic.enter(new_visit(clinic.client).id, {"block-10cm": 2})
    clinic.go(page, f"visit/{visit.id}")
    other = page.context.new_page()
    clinic.go(other, f"run/{visit.id}")
    total_is(page, "2 to 56")
    with left_stale(page):
        clinic.enter(visit.id, {"ball": 1, "stone": 3}, note="Keep this.")
        total_is(other, "6 to 54")
        page.get_by_role("button", name="Mark the 18 open items as not tested").click()
        expect(page.get_by_role("alert")).to_contain_text("Ball to the shelf, right arm: from no entry to 1")
    choose(page, "button", "Mark the 16 open items as not tested")
    stored = wait_for(lambda: len((now := clinic.stored(visit.id)).entries) == 19 and now)
    assert ([e.score for e in stored.entries if e.HasField("score")], stored.note) == (
        [2, 1, 3],
        "Keep this.",
    )


def test_a_signature_never_lands_on_totals_that_were_not_shown(clinic, page):
    visit = clinic.whole_visit()
    clinic.go(page, f"visit/{visit.id}")
    total_is(page, "38")
    with left_stale(page):
        clinic.enter(visit.id, {"ball": 0})
        page.get_by_role("button", name="Sign and lock").click()
        expect(page.get_by_role("alert")).to_contain_text("Ball to the shelf, right arm: from 2 to 0")
    assert not clinic.stored(visit.id).HasField("signature")
    total_is(page, "36")
    choose(page, "button", "Sign and lock")
    expect(page.locator("#signed")).to_be_visible()


def test_a_note_does_not_replace_one_that_its_author_did_not_see(clinic, page):
    visit = clinic.whole_visit()
    clinic.go(page, f"visit/{visit.id}")
    type_into(page, "Note", "Mine.")
    clinic.enter(visit.id, {"ball": 3}, note="Bob's.")
    total_is(page, "39")
    page.keyboard.press("Tab")
    expect(page.get_by_role("alert")).to_contain_text("Saving again replaces this: Bob's.")
    expect(page.get_by_label("Note")).to_have_value("Mine.")
    assert clinic.stored(visit.id).note == "Bob's."


def test_a_score_given_while_cut_off_waits_for_a_decision_if_another_got_there_first(clinic, page):
    visit_id = begin(page)
    clinic.wait_for_scores(visit_id, {})
    with clinic.server_away():
        press(page, "2", "2 to 56")
        press(page, "1", "3 to 54")
        clinic.console.kill()
    clinic.enter(visit_id, {"block-10cm": 0})
    clinic.console.start()
    expect(page.locator(".conflict")).to_contain_text(
        "Not saved: 10 cm block to the shelf, right arm: 2. It was changed elsewhere, and stands at 0."
    )
    clinic.wait_for_scores(visit_id, {("right", "block-10cm"): 0, ("right", "block-2.5cm"): 1})
    inspect(page, "conflict")
    choose(page, "button", "Use mine")
    clinic.wait_for_scores(visit_id, {("right", "block-10cm"): 2, ("right", "block-2.5cm"): 1})


def test_an_amendment_starts_empty_and_shows_all_that_it_would_change_first(clinic, page):
    visit_id = begin(page)
    press(page, "3", "3 to 57")
    sees(page, "Skip 5 items?")
    press(page, "Space", "18 to 57")
    choose(page, "button", "Finish and sign")
    choose(page, "button", "Mark the 13 open items as not tested")
    expect(cell(page, "Washer")).to_have_text("not tested")
    choose(page, "button", "Sign and lock")
    type_into(page, "Reason", "Misjudged")
    page.keyboard.press("Enter")
    assert [box.input_value() for box in page.get_by_role("combobox").all()] == ["", "", ""]

    for name, label in (("Arm", "Right"), ("Item", "10 cm block to the shelf"), ("Score", "2")):
        page.get_by_role("combobox", name=name).select_option(label=label)
    page.get_by_label("Reason").press("Enter")
    expect(page.locator("#preview li")).to_have_count(6)
    expect(page.locator("#preview")).to_contain_text(
        "2.5 cm block to the shelf, right arm: from 3 by skip to not tested"
    )
    page.keyboard.press("Enter")
    inspect(page, "amending")
    assert not ask(clinic.client, "GetVisit", visit_id=visit_id).visit.amendments
    choose(page, "button", "Make this amendment")
    total_is(page, "2 to 56")
    expect(page.locator(".amendment li")).to_have_count(6)
