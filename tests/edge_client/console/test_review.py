"""Reviewing trials, and a patient's progress, in Chromium."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.protocol.items import ITEMS
from aratlive.v1 import records_pb2 as rpb
from tests.browser import choose, inspect, needs_browser
from tests.clinic import NOTE, PATIENT, RATER
from tests.deployment import wait_for
from tests.support import RENDERED, ask, black_trial, new_visit, send

pytestmark = needs_browser


@pytest.fixture(scope="module")
def filmed(clinic, points):
    """The assessment of a trial with video, in a visit that also has the other arm's."""
    visit = new_visit(clinic.client, PATIENT, video_consent=True)
    *_, last = clinic.client.assess(
        Recording(RENDERED["trunk-lean"]), "block-5cm", "right", visit_id=visit.id
    )
    send(clinic.client, points("normal"), visit_id=visit.id, side="SIDE_LEFT")
    return last.assessment


def review(clinic, page, trial_id):
    clinic.go(page, f"trial/{trial_id}")
    expect(page.get_by_role("group", name="Task")).to_be_visible()


def stored(clinic, trial_id):
    return ask(clinic.client, "GetTrial", trial_id=trial_id).trial


def save(page):
    url = page.url
    page.keyboard.press("Enter")
    expect(page).not_to_have_url(url)


def pressed(page, group):
    return page.get_by_role("group", name=group).locator("[aria-pressed=true]")


def time_s(page):
    return float(page.get_by_role("slider", name="Time").input_value())


def boundary_s(page, name):
    return float(page.get_by_role("slider", name=name).get_attribute("aria-valuenow"))


def drag(page, name, by_s, seconds):
    handle, track = (
        page.get_by_role("slider", name=name).bounding_box(),
        page.locator(".track").bounding_box(),
    )
    x_px, y_px = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2
    page.mouse.move(x_px, y_px)
    page.mouse.down()
    page.mouse.move(x_px + by_s / seconds * track["width"], y_px, steps=3)
    page.mouse.up()


def test_a_trial_is_rated_on_one_screen_and_only_what_was_touched_is_stored(clinic, page, filmed):
    deferred = send(clinic.client, black_trial()).trial_id
    choose(page, "link", "Review")
    expect(page.locator("tbody tr").first).to_contain_text("Deferred")
    inspect(page, "queue")
    review(clinic, page, filmed.trial_id)
    expect(page.locator("#machine")).to_contain_text("Machine: 2")
    *_, carry, release = filmed.phases
    page.get_by_role("button", name=re.compile("^Trunk.*in transport")).click()
    assert carry.start_s < (before_s := time_s(page)) < carry.end_s
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert time_s(page) == pytest.approx((int(before_s * 30 + 0.03) + 1) / 30, abs=0.002)

    drag(page, "Start of release", -0.25, 149 / 30)
    for key in ("1", "ArrowUp", "ArrowUp", "2", "e", "e"):
        page.keyboard.press(key)
    expect(page.get_by_role("group", name="Transport")).to_contain_text(re.compile(r"stability \d+% normal"))
    inspect(page, "review", fits=True)
    page.keyboard.press("p")
    expect(page.get_by_text("dashed: the other arm")).to_have_count(3)
    inspect(page, "plots", fits=True)
    page.get_by_label("Note").fill(NOTE)
    save(page)
    assert page.url.endswith(deferred), "the next in the queue"
    expect(page.get_by_text("nobody was seen")).to_be_visible()
    inspect(page, "nobody", fits=True)

    trial = stored(clinic, filmed.trial_id)
    (rating,) = trial.ratings
    assert (trial.assessment.task.score, rating.score, rating.rater, rating.note) == (2, 1, RATER, NOTE)
    moved_s = rating.phases[0].end_s
    assert moved_s == pytest.approx(release.start_s - 0.25, abs=0.01)
    assert list(rating.phases) == [
        rpb.PhaseRating(phase=carry.phase, score=2, end_s=moved_s, unimpaired=["TS"]),
        rpb.PhaseRating(phase=release.phase, start_s=moved_s),
    ]
    assert wait_for(lambda: clinic.stored(trial.visit_id).entries)[0].score == 1


def test_a_boundary_pushes_those_that_it_meets(clinic, page, points):
    result = send(clinic.client, points("normal"))
    review(clinic, page, result.trial_id)
    expect(page.get_by_role("img", name="From the side", exact=True)).to_be_visible()
    inspect(page, "skeleton", fits=True)
    _, grasp, carry, release = result.phases
    drag(page, "Start of grasp", carry.start_s + 0.2 - grasp.start_s, 149 / 30)
    assert boundary_s(page, "Start of grasp") == pytest.approx(carry.start_s + 0.2, abs=0.02)
    assert boundary_s(page, "Start of transport") == pytest.approx(carry.start_s + 0.233, abs=0.02)
    assert boundary_s(page, "Start of release") == pytest.approx(release.start_s, abs=0.001)
    save(page)
    (rating,) = stored(clinic, result.trial_id).ratings
    assert [(p.HasField("start_s"), p.HasField("end_s")) for p in rating.phases] == [
        (False, True),
        (True, True),
        (True, False),
    ]


def test_a_long_trial_opens_on_its_attempt_and_can_be_seen_whole(clinic, page, points):
    def gap_px():
        first, last = (
            page.get_by_role("slider", name=n).bounding_box() for n in ("Start of reach", "End of release")
        )
        return last["x"] - first["x"]

    start, (*steps, end) = points("normal")
    rest = [type(steps[-1]).FromString(steps[-1 - n % 5].SerializeToString()) for n in range(200)]
    for count, step in enumerate(rest, 1):
        step.time_s = steps[-1].time_s + count / 10
    review(clinic, page, send(clinic.client, (start, [*steps, *rest, end])).trial_id)
    zoomed_px = gap_px()
    inspect(page, "long", fits=True)
    page.get_by_role("button", name="All 25 s").click()
    assert zoomed_px > 3 * gap_px()


def test_a_second_raters_save_leaves_the_therapists_score_unless_they_say_so(clinic, page, points):
    visit = new_visit(clinic.client)
    trial_id = send(clinic.client, points("normal"), visit_id=visit.id).trial_id
    entry = rpb.Entry(
        side="SIDE_RIGHT", item="block-5cm", kind="ENTRY_KIND_PERFORMED", score=3, trial_id=trial_id
    )
    ask(clinic.client, "UpdateVisit", visit_id=visit.id, entries=[entry])
    review(clinic, page, trial_id)
    expect(page.get_by_label("Replace the visit's entry (3)")).not_to_be_checked()
    page.keyboard.press("1")
    save(page)
    assert {r.rater: r.score for r in stored(clinic, trial_id).ratings} == {"Bob": 3, RATER: 1}
    clinic.go(page, f"visit/{visit.id}")
    expect(page.get_by_role("link", name="3: review")).to_be_visible()

    review(clinic, page, trial_id)
    page.get_by_label("Replace the visit's entry (3)").check()
    save(page)
    clinic.wait_for_scores(visit.id, {("right", "block-5cm"): 1})


def test_unsaved_work_survives_leaving_and_belongs_to_its_rater(clinic, page, points):
    trial_id = send(clinic.client, points("lift-only")).trial_id
    review(clinic, page, trial_id)
    page.keyboard.press("1")
    page.get_by_label("Note").fill("Half done")
    page.get_by_role("link", name="Review").click()
    page.reload()
    review(clinic, page, trial_id)
    expect(pressed(page, "Task")).to_have_text("1")
    expect(page.get_by_role("status")).to_contain_text("Not saved yet")

    for name, note, count in (("Cy", "", 0), (RATER, "Half done", 1)):
        page.get_by_label("Your name").fill(name)
        page.get_by_label("Your name").blur()
        expect(page.get_by_label("Note")).to_have_value(note)
        expect(pressed(page, "Task")).to_have_count(count)
    assert not stored(clinic, trial_id).ratings

    ask(clinic.client, "EraseTrial", trial_id=trial_id)
    page.reload()
    wait_for(lambda: "Half done" not in page.evaluate("JSON.stringify(localStorage)"))


def test_a_rating_made_in_another_place_is_not_replaced_unseen(clinic, page, points):
    trial_id = send(clinic.client, points("lift-only")).trial_id
    review(clinic, page, trial_id)
    ask(clinic.client.as_rater(RATER), "RateTrial", trial_id=trial_id, rating=rpb.Rating(score=0))
    page.keyboard.press("1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("It now has a task score of 0.")
    assert stored(clinic, trial_id).ratings[0].score == 0
    save(page)
    assert stored(clinic, trial_id).ratings[0].score == 1


def test_blinding_holds_in_a_new_tab_and_in_one_already_open(clinic, page, points):
    trial_id = send(clinic.client, points("lift-only")).trial_id
    ask(clinic.client, "RateTrial", trial_id=trial_id, rating=rpb.Rating(score=0, note="Bob's secret"))
    earlier = page.context.new_page()
    review(clinic, earlier, trial_id)
    expect(earlier.get_by_text("Bob's secret")).to_be_visible()
    choose(page, "link", "Review")
    page.get_by_label("Blinded").check()
    later = page.context.new_page()
    with later.expect_response("**/GetTrial") as answer:
        review(clinic, later, trial_id)
    assert "assessment" not in answer.value.json()["trial"] and "secret" not in answer.value.text()
    for tab in (earlier, later):
        expect(tab.locator("#who")).to_contain_text("Blinded")
        expect(tab.get_by_role("group", name="Task")).to_be_visible()
        assert not re.search("machine|secret", tab.locator("main").inner_text(), re.IGNORECASE)
    inspect(later, "blinded", fits=True)


def test_clinicians_read_words_even_where_an_earlier_release_stored_codes(clinic, page, filmed):
    def with_codes(route):
        answer = route.fetch().json()
        answer["trial"]["assessment"]["look_at"].append(
            {"text": "MTR may be 1 or 3.", "start_s": 2, "end_s": 3}
        )
        route.fulfill(json=answer)

    assert filmed.look_at and not re.search(r"\b(IP|T|MTR|PR)\b", " ".join(f.text for f in filmed.look_at))
    page.route("**/GetTrial", with_codes)
    review(clinic, page, filmed.trial_id)
    expect(page.locator("#machine")).to_contain_text("Transport may be 1 or 3.")
    assert not re.search(r"\b(IP|T|MTR|PR|SEAFR|TS)\b|block-5cm|_", page.locator("main").inner_text())


def test_a_patients_page_plots_both_arms_across_visits(clinic, page, points):
    code = uuid.uuid4().hex[:8]
    for days, score, name in ((0, 1, "trunk-lean"), (30, 2, "trunk-lean"), (90, 3, "normal")):
        visit = ask(clinic.client, "CreateVisit", patient_code=code, age_s=(90 - days) * 86400).visit
        clinic.enter(visit.id, {item.name: score for item in ITEMS})
        clinic.enter(visit.id, {item.name: 3 for item in ITEMS[: 19 if days else 15]}, side="SIDE_LEFT")
        trial_id = send(clinic.client, points(name), visit_id=visit.id).trial_id
        entry = rpb.Entry(
            side="SIDE_RIGHT", item="block-5cm", kind="ENTRY_KIND_PERFORMED", score=score, trial_id=trial_id
        )
        ask(clinic.client, "UpdateVisit", visit_id=visit.id, entries=[entry])
        if days:
            ask(clinic.client, "SignVisit", visit_id=visit.id)
    page.get_by_role("link", name=code).first.click()

    def heights(title, side):
        marks = page.get_by_role("img", name=title).locator(f".{side} rect")
        expect(marks).to_have_count(3)
        return [-float(mark.get_attribute("y")) for mark in marks.all()]

    first, second, third = heights("Total, of 57", "right")
    assert second - first == pytest.approx(third - second) and third > first
    assert heights("Total, of 57", "left")[1:] == [third, third]
    leaning, _, upright = heights("Trunk travel, cm", "right")
    assert leaning > upright
    assert page.locator("tbody tr").last.locator("td").all_inner_texts() == ["45 to 57", "19", "Not signed"]
    inspect(page, "patient")
