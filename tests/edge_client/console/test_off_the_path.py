"""What a therapist does beside the straight path, in Chromium."""

from playwright.sync_api import expect

from aratlive.edge_client.delivery import resend_waiting
from tests.browser import choose, inspect, needs_browser, type_into
from tests.clinic import RATER, begin, cell, open_item, press, record, sees, total_is
from tests.deployment import wait_for
from tests.support import ask, black_trial, new_visit, send

pytestmark = needs_browser

BLOCK = "10 cm block to the shelf"


def visits_of(clinic, code):
    return [visit for visit in ask(clinic.client, "ListVisits").visits if visit.patient.code == code]


def test_with_the_server_away_a_visit_is_begun_and_run_and_all_of_it_arrives_once(clinic, page):
    with clinic.server_away():
        clinic.console.kill()
        clinic.console.start()
        page.reload()
        expect(page.get_by_text("only this room's visits are listed")).to_be_visible()
        visit_id = begin(page, "away")
        page.keyboard.press("Space")
        sees(page, "Recording")
        page.keyboard.press("r")
        expect(page.locator(".findings")).to_contain_text("cancelled")
        record(page, "Saved, to be scored later")
        page.reload()
        sees(page, "Saved, to be scored later", BLOCK)
        expect(cell(page, BLOCK)).to_have_text("recorded")
        press(page, "2", "2 to 56")
        press(page, "n", "2 to 56")
        expect(cell(page, "2.5 cm block")).to_have_text("not tested")
        clinic.console.kill()
        clinic.console.start()
        page.reload()
        sees(page, "eady", "5 cm block")
        press(page, "1", "3 to 54")
        expect(page.locator(".notice")).to_contain_text("The server is away. Your work is kept here")
        choose(page, "link", "Visits")
        expect(page.get_by_role("row", name="away")).to_contain_text("3 to 54Resume · not sent yet")
        inspect(page, "home-away")
    scores = {("right", "block-10cm"): 2, ("right", "block-2.5cm"): None, ("right", "block-5cm"): 1}
    clinic.wait_for_scores(visit_id, scores)
    trial_id = wait_for(lambda: clinic.stored(visit_id).entries[0].trial_id)
    trial = ask(clinic.client, "GetTrial", trial_id=trial_id).trial
    assert (trial.assessment.task.score, [(r.rater, r.score) for r in trial.ratings]) == (3, [(RATER, 2)])
    assert len(ask(clinic.client, "ListTrials", visit_id=visit_id).trials) == 2
    assert [(visit.id, visit.revision) for visit in visits_of(clinic, "away")] == [(visit_id, 5)]


def test_resume_opens_the_arm_that_was_being_tested(clinic, page, points):
    visit_id = begin(page, "lefty", arm="Left")
    choose(page, "link", "Visits")
    page.get_by_role("row", name="lefty").get_by_role("link", name="Resume").click()
    expect(page.locator(".set-up")).to_contain_text("Left arm.")
    press(page, "2", "2 to 56")
    clinic.wait_for_scores(visit_id, {("left", "block-10cm"): 2})

    elsewhere = new_visit(clinic.client)
    send(clinic.client, points("normal"), visit_id=elsewhere.id, side="SIDE_LEFT")
    clinic.go(page, f"run/{elsewhere.id}")
    expect(page.locator(".items thead")).to_contain_text(f"{elsewhere.patient.code}, left arm")


def test_a_result_that_comes_while_the_console_is_down_is_shown_and_an_override_stands(clinic, page):
    visit_id = begin(page)
    with clinic.server_away():
        record(page, "Saved")
        clinic.console.kill()
    (folder,) = clinic.room_data_dir.glob("demo/*")
    assert [sent.assessment.task.score for _, sent in resend_waiting(clinic.client, folder, 60)] == [3]
    clinic.console.start()
    sees(page, "Score 3", BLOCK)

    press(page, "2", "2 to 56")
    open_item(page, BLOCK)
    sees(page, "Given 2")
    expect(page.locator(".findings")).to_contain_text("The machine proposed 3.")
    inspect(page, "given")
    page.keyboard.press("Space")
    sees(page, "eady", "2.5 cm block")
    clinic.wait_for_scores(visit_id, {("right", "block-10cm"): 2})


def test_a_cancelled_redo_leaves_the_good_trial_and_no_recording_runs_unseen(clinic, page):
    visit_id = begin(page)
    record(page)
    page.keyboard.press("r")
    sees(page, "Recording")
    page.get_by_role("button", name="Washer").click()
    expect(page.get_by_role("alert")).to_contain_text("is being recorded. End or cancel that first.")
    page.keyboard.press("r")
    expect(page.locator(".findings")).to_contain_text("cancelled. This is the one before.")
    sees(page, "Score 3", BLOCK)
    wait_for(lambda: len(ask(clinic.client, "ListTrials", visit_id=visit_id).trials) == 2)
    page.reload()
    sees(page, "Score 3", BLOCK)

    page.keyboard.press("r")
    sees(page, "Recording")
    page.get_by_role("link", name="Review").click()
    page.get_by_role("link", name=f"Recording: {BLOCK}, right arm").click()
    sees(page, "Score 3", BLOCK)


def test_u_undoes_the_skip_that_was_made_last(page):
    begin(page)
    open_item(page, "Hand behind the head")
    press(page, "3", "3 to 57")
    press(page, "Space", "9 to 57")
    sees(page, "eady", BLOCK)
    press(page, "3", "12 to 57")
    press(page, "Space", "27 to 57")
    page.reload()
    sees(page, "eady", "Pour")
    press(page, "u", "12 to 57")
    expect(cell(page, "Hand to the mouth")).to_have_text("3 by skip")


def test_a_stray_score_is_cleared_so_the_untested_arm_need_not_be_filled_in(clinic, page):
    visit = clinic.whole_visit()
    clinic.go(page, f"run/{visit.id}")
    sees(page, "Total 38 of 57", "The right arm is done")
    expect(page.locator("#pedal")).to_contain_text("Test the left arm")
    page.keyboard.press("Space")
    expect(page.locator(".set-up")).to_contain_text("Left arm.")
    press(page, "1", "1 to 55")
    open_item(page, BLOCK)
    press(page, "Delete", "\N{EN DASH}")
    choose(page, "button", "Finish and sign")
    choose(page, "button", "Sign and lock")
    expect(page.locator("#signed")).to_be_visible()
    assert clinic.stored(visit.id).entries == visit.entries


def test_a_double_click_begins_one_visit_and_an_empty_one_can_be_removed(clinic, page):
    type_into(page, "Patient's code", "twice")
    page.evaluate(
        "() => { const form = document.querySelector('form'); form.requestSubmit(); form.requestSubmit(); }"
    )
    sees(page, "eady")
    wait_for(lambda: visits_of(clinic, "twice"))
    choose(page, "link", "Visits")
    page.get_by_role("row", name="twice").get_by_role(
        "link", name="Resume"
    ).click()  # which must be the only one
    choose(page, "button", "Remove this empty visit")
    expect(page.get_by_role("heading", name="New visit")).to_be_visible()
    expect(page.get_by_role("row", name="twice")).to_have_count(0)
    wait_for(lambda: not visits_of(clinic, "twice"))


def test_a_digit_pressed_twice_scores_one_item(clinic, page):
    visit_id = begin(page)
    # The browser stamps an event when it is made, so these are a moment apart however slow the machine is.
    page.evaluate(
        "window.presses = [0, 1].map(() => new KeyboardEvent('keydown', {key: '2', bubbles: true}))"
    )
    page.evaluate("document.body.dispatchEvent(presses[0])")
    total_is(page, "2 to 56")
    page.evaluate("document.body.dispatchEvent(presses[1])")
    expect(page.locator("#hint")).to_contain_text("A second press so soon was ignored.")
    press(page, "1", "3 to 54")
    clinic.wait_for_scores(visit_id, {("right", "block-10cm"): 2, ("right", "block-2.5cm"): 1})


def test_a_question_comes_with_the_findings_that_explain_the_score(clinic, page, points):
    visit = new_visit(clinic.client)
    start, steps = points("trunk-lean")
    without_object = [type(step).FromString(step.SerializeToString()) for step in steps]
    for step in without_object[:-1]:
        for field, _ in step.ListFields():
            if field.name.startswith("object"):
                step.ClearField(field.name)
        for view in step.views:
            view.ClearField("object_px")
            view.ClearField("object_home_px")
    result = send(clinic.client, (start, without_object), visit_id=visit.id)
    assert result.questions and not result.task.HasField("score")
    clinic.go(page, f"run/{visit.id}")
    page.get_by_role("button", name="5 cm block to the shelf", exact=True).click()
    sees(page, "Only you can tell")
    expect(page.locator(".findings")).to_contain_text(result.questions[0].text)
    expect(page.locator(".findings")).to_contain_text("The trunk moved")


def test_a_note_that_is_still_being_typed_survives_a_reload(clinic, page):
    visit = clinic.whole_visit()
    clinic.go(page, f"visit/{visit.id}")
    type_into(page, "Note", "Half a sent")
    page.reload()
    expect(page.get_by_label("Note")).to_have_value("Half a sent")


def test_a_trial_that_could_not_be_seen_says_so_and_is_not_put_behind_a_score(clinic, page):
    visit = new_visit(clinic.client)
    send(clinic.client, black_trial(), visit_id=visit.id)
    clinic.go(page, f"run/{visit.id}")
    open_item(page, "Ball to the shelf")
    sees(page, "Could not see")
    inspect(page, "deferred")
    press(page, "1", "1 to 55")
    expect(cell(page, "Ball to the shelf")).to_have_text("1 by hand")
