"""A signed visit's report and exports, before and after it is rated and amended."""

import csv
import io

import pytest
from fhir.resources.R4B.bundle import Bundle

from aratlive.edge_client.export.fhir import fhir
from aratlive.edge_client.export.redcap import redcap
from aratlive.edge_client.export.report import report_body
from aratlive.edge_client.export.spreadsheet import tidy_csv
from aratlive.edge_client.export.visits import full_visit
from aratlive.models.protocol.items import ITEMS
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.support import ask, new_visit, performed, run_cli, send, update

NOT_TESTED = rpb.Entry(side=pb.SIDE_RIGHT, item="tube-2.25cm", kind=rpb.ENTRY_KIND_NOT_TESTED)


@pytest.fixture
def ann(client):
    return client.as_rater("Ann")


def signed(ann, visit, *entries, side=pb.SIDE_RIGHT, **fields):
    whole = [rpb.Entry(side=side, item=i.name, kind=rpb.ENTRY_KIND_PERFORMED, score=2) for i in ITEMS]
    update(ann, visit, *whole, *entries, **fields)
    return ask(ann, "SignVisit", visit_id=visit.id).visit


def report(ann, visit):
    return report_body(full_visit(ann, visit.id))


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def imported(project, files):
    """As REDCap does by default: a blank cell changes nothing, and a choice must be in the dictionary."""
    fields = {row["Variable / Field Name"]: row for row in rows(files["redcap_dictionary.csv"])}
    (record,) = rows(files["redcap_import.csv"])
    given = {name: value for name, value in record.items() if value}
    for name in given.keys() & fields.keys():
        choices = fields[name]["Choices, Calculations, OR Slider Labels"]
        assert not choices or given[name] in [choice.split(",")[0] for choice in choices.split(" | ")]
        assert (
            fields[name]["Text Validation Type OR Show Slider Number"] != "integer" or given[name].isdigit()
        )
    return project | given


def test_neither_a_later_rating_nor_another_visit_changes_a_signed_report(ann, points):
    first = signed(ann, new_visit(ann))
    second, visit = (ask(ann, "CreateVisit", patient_id=first.patient.id).visit for _ in range(2))
    trial_id = send(ann, points("trunk-lean"), visit_id=visit.id).trial_id
    signed(ann, visit, performed("block-5cm", 2, trial_id=trial_id))
    before = report(ann, visit)
    assert "trunk stability (1 of 1 recorded item)" in before and "(38): +0" in before
    phases = [
        rpb.PhaseRating(phase=phase, unimpaired=["TS"], impaired=["FPS"])
        for phase in ("PHASE_MTR", "PHASE_PR")
    ]
    ask(ann.as_rater("Bob"), "RateTrial", trial_id=trial_id, rating=rpb.Rating(phases=phases))
    update(ann, first, performed("ball", 0), reason="Later")
    signed(ann, second)
    assert report(ann, visit) == before


def test_the_report_finds_the_same_arms_visit_keeps_the_whole_note_and_claims_no_measurement(ann):
    patient_id = signed(ann, new_visit(ann), performed("ball", 0)).patient.id
    for _ in range(5):
        signed(ann, ask(ann, "CreateVisit", patient_id=patient_id).visit, side=pb.SIDE_LEFT)
    note = " ".join(f"word{number}" for number in range(240))
    text = report(ann, signed(ann, ask(ann, "CreateVisit", patient_id=patient_id).visit, note=note))
    assert "(36): +2" in text and note in text
    assert "Right: not assessed, because no item was measured." in text


def test_every_export_says_what_was_amended_from_what_by_whom_and_why(ann):
    visit = signed(ann, new_visit(ann), note="First.")
    update(ann.as_rater("Bob"), visit, performed("tube-2.25cm", 3), reason="=Misheard")
    update(ann.as_rater("Cy"), visit, NOT_TESTED, note="Second.", reason="Wrong tube")
    full = full_visit(ann, visit.id)
    tables = tidy_csv([full])
    columns = ("amendment", "item", "before", "after", "amended_by", "reason")
    assert [tuple(row[name] for name in columns) for row in rows(tables["amendments.csv"])] == [
        ("1", "tube-2.25cm", "2", "3", "Bob", "'=Misheard"),
        ("2", "tube-2.25cm", "3", "not tested", "Cy", "Wrong tube"),
        ("2", "note", "First.", "Second.", "Cy", "Wrong tube"),
    ]
    (tidy,) = (row["amendments"] for row in rows(tables["arat.csv"]) if row["amendments"])
    resources = [entry.resource for entry in Bundle.model_validate_json(fhir([full])["fhir.json"]).entry]
    (notes,) = (r.note for r in resources if getattr(r, "dataAbsentReason", None))
    for text in (
        tidy,
        imported({}, redcap([full]))["arat_amendments"],
        " ".join(f"{note.text} {note.authorString}" for note in notes),
        report_body(full),
    ):
        for words in ("2.25 cm tube to the far peg, right arm: from 2 to 3", "Bob", "=Misheard"):
            assert words in text
        assert all(words in text for words in ("from 3 to not tested", "Cy", "Wrong tube"))


def test_an_amendment_that_clears_a_score_clears_it_and_its_totals_in_redcap(ann):
    visit = signed(ann, new_visit(ann), note="Wrong patient's note.")
    project = imported({}, redcap([full_visit(ann, visit.id)]))
    names = ("arat_grip_right_tube_225cm", "arat_right_grip", "arat_right_total", "arat_right_grasp")
    assert [project[name] for name in names] == ["2", "8", "38", "12"]
    update(ann, visit, NOT_TESTED, note="", reason="Wrong tube")
    project = imported(project, redcap([full_visit(ann, visit.id)]))
    assert [project[name] for name in (*names, "arat_note")] == ["none", "none", "none", "12", "none"]
    assert "arat_left_total" not in project


def test_the_export_warns_that_a_dictionary_replaces_a_projects_fields(ann, server, tmp_path):
    visit = signed(ann, new_visit(ann))
    result = run_cli(
        "export", "--server", server, "--visit", visit.id, "--format", "redcap", "--out", tmp_path
    )
    assert "replaces all of a REDCap project's forms and fields" in result.stderr
