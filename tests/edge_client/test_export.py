import csv
import json

import pytest
from fhir.resources.R4B.bundle import Bundle

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.export.redcap import field_names
from aratlive.edge_client.export.report import describe_change
from aratlive.models.errors import InputError
from aratlive.models.protocol.items import ITEMS
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import Server
from tests.support import ask, run_cli, send


@pytest.fixture(scope="module")
def clinic(tmp_path_factory, points):
    """One patient's signed visit of 19 points, another of 39 with one trial, and an unsigned one."""
    with (
        Server(tmp_path_factory.mktemp("clinic")) as server,
        Client(Access(address=server.address, rater="Ann")) as client,
    ):
        patient = ask(client, "CreatePatient", code="P-01").patient
        for score, signed in ((1, True), (2, True), (3, False)):
            visit = ask(client, "CreateVisit", patient_id=patient.id).visit
            entries = [
                rpb.Entry(side="SIDE_RIGHT", item=item.name, kind="ENTRY_KIND_PERFORMED", score=score)
                for item in ITEMS
            ]
            if score == 2:
                entries[0].score = 3
                entries[2].trial_id = send(client, points("trunk-lean"), visit_id=visit.id).trial_id
            ask(client, "UpdateVisit", visit_id=visit.id, entries=entries, note="*not* <b>bold</b>")
            if signed:
                ask(client, "SignVisit", visit_id=visit.id)
        yield lambda out, *options: run_cli("export", "--server", server.address, "--out", out, *options)


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_only_signed_visits_are_exported_and_no_file_is_replaced(clinic, tmp_path):
    assert "Unsigned visits left out: 1" in clinic(tmp_path).stderr
    tidy = rows(tmp_path / "arat.csv")
    assert [sum(int(r["score"]) for r in tidy if r["visit_number"] == n) for n in "123"] == [19, 39, 0]
    (filmed,) = (row for row in tidy if row["trial_id"])
    assert (filmed["machine_score"], float(filmed["movement_time_s"])) == ("2", pytest.approx(2.7, abs=0.3))
    assert [row["arat_right_total"] for row in rows(tmp_path / "redcap_import.csv")] == ["19", "39"]
    assert "exists" in clinic(tmp_path, "--include-unsigned").stderr
    assert rows(tmp_path / "arat.csv") == tidy


def test_an_unsigned_visit_is_never_final_in_any_format(clinic, tmp_path):
    formats = [f"--format={name}" for name in ("csv", "REDCap", "fhir", "report")]
    assert clinic(tmp_path, "--include-unsigned", "--patient", "p-01", *formats).returncode == 0
    assert {(r["visit_number"], r["status"]) for r in rows(tmp_path / "arat.csv")} == {
        ("1", "final"),
        ("2", "final"),
        ("3", "preliminary"),
    }
    states = [row["action_research_arm_test_complete"] for row in rows(tmp_path / "redcap_import.csv")]
    assert states == ["2", "2", "1"]
    text = (tmp_path / "fhir.json").read_text()
    bundle = Bundle.model_validate_json(text)
    totals = [e.resource for e in bundle.entry if getattr(e.resource, "note", None)]
    assert [(t.valueInteger, t.status) for t in totals] == [(19, "final"), (39, "final"), (57, "preliminary")]
    assert totals[0].note[0].text == r"\*not\* \<b\>bold\</b\>"
    known = {entry["fullUrl"] for entry in json.loads(text)["entry"]}
    assert {link.reference for total in totals for link in (total.subject, *total.hasMember)} <= known
    assert "loinc" not in text.lower()
    reports = [path.read_text() for path in tmp_path.glob("report-*.html")]
    assert sorted("DRAFT" in report for report in reports) == [False, False, True]
    (second,) = (report for report in reports if "visit 2," in report)
    assert "+20: a gain of at least 17" in second and "trunk stability (1 of 1" in second


def test_redcap_fields_are_mapped_alike_in_the_data_and_the_dictionary(clinic, tmp_path):
    (tmp_path / "names.toml").write_text('record_id = "Study_ID"\narat_right_total = "total"\narat_note = ""')
    assert clinic(tmp_path, "--format", "redcap", "--field-names", tmp_path / "names.toml").returncode == 0
    first = rows(tmp_path / "redcap_import.csv")[0]
    defined = [row["Variable / Field Name"] for row in rows(tmp_path / "redcap_dictionary.csv")]
    assert (first["study_id"], first["total"], "arat_note" in first) == ("P-01", "19", False)
    assert defined == [name for name in first if not name.startswith("redcap_") and "_complete" not in name]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"arat_nose": "x"}, "no field named"),
        ({"arat_note": "=cmd"}, "must start with a letter"),
        ({"arat_note": "arat_date"}, "both mapped"),
        ({"record_id": ""}, "cannot be left out"),
    ],
)
def test_a_wrong_mapping_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        field_names(given)


@pytest.mark.parametrize(
    ("before", "now", "words"),
    [
        ((20, 20), (25, 25), "+5: below"),
        ((20, 20), (26, 26), "+6: a gain of at least 5.7"),
        ((30, 30), (18, 18), "-12: a loss of at least 12"),
        ((20, 26), (30, 30), "+4 to +10: not surely"),
    ],
)
def test_a_change_counts_only_if_the_whole_interval_reaches_it(before, now, words):
    assert describe_change(*(rpb.Total(low=low, high=high) for low, high in (before, now))).startswith(words)
