import numpy as np
import openpyxl
import pytest

from aratlive.models.errors import InputError
from aratlive.models.protocol.elements import Element
from aratlive.study.site.ratings_sheet import read_sheet

CLEAN = """trial,patient,item,side,rater,score,MTR,MTR_TS
a/one,p1,block-2.5cm,left,Ann,2,2,1
a/one,p1,block-2.5cm,left,Bo,3,,0
two.mp4,p2,hand-to-mouth,right,Bo,0,0,
"""
MESSY = """\ufeffARAT ratings, ward 3;;;;;;;;\r
;;;;;;;;\r
Recording;Patient ID;Item;Arm;Rater;Score (0-3);MTR score;MTR TS;Notes\r
a\\one;P01;Block 2,5 cm;L;ANN ;2,0;2;Yes;"leans; a lot"\r
;;;;;;;;\r
a/one/;p1;BLOCK-2.5CM;Left;bo;3;n/a;no;\r
two.mp4;P2;Hand to mouth;R;Bo;0;0\r
two.mp4;P2;Hand to mouth;R;Ann;-;;;\r
Printed by the ward\r
"""


def meaning(path):
    return [(t.name, t.patient, t.item.name, t.side, t.answers) for t in read_sheet(path).trials]


def saved(tmp_path, text, name="sheet.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def test_a_clean_sheet(tmp_path):
    sheet = read_sheet(saved(tmp_path, CLEAN))
    ratings = sheet.ratings()
    assert sheet.raters == ["ann", "bo"]
    np.testing.assert_array_equal(ratings.task, [[2, 3], [np.nan, 0]])
    np.testing.assert_array_equal(ratings.phases[:, 2], [[2, np.nan], [np.nan, 0]])
    assert ratings.shares().elements[0, 2, Element.TS] == 0.5
    assert np.isfinite(ratings.elements).sum() == 2


@pytest.mark.parametrize("text", [MESSY, CLEAN.replace(",", "\t"), CLEAN + CLEAN])
def test_a_sheet_as_people_save_it_means_the_same(tmp_path, text):
    assert meaning(saved(tmp_path, text, "other.csv")) == meaning(saved(tmp_path, CLEAN))


def test_a_workbook_with_a_cover_and_a_sheet_for_each_rater(tmp_path):
    book, (header, *rows) = openpyxl.Workbook(), [line.split(",") for line in CLEAN.splitlines()]
    book.active.append(["Ward 3"])
    for rater in ("Ann", "Bo"):
        page = book.create_sheet(rater)
        for row in [["Ratings"], [], header, *(row for row in rows if rater in row)]:
            page.append([float(cell) if cell.isdigit() else cell or None for cell in row])
    book.save(tmp_path / "book.xlsx")
    assert meaning(tmp_path / "book.xlsx") == meaning(saved(tmp_path, CLEAN))


def test_a_score_column_for_each_rater(tmp_path):
    sheet = read_sheet(
        saved(tmp_path, "trial,patient,item,side,Score Ann,Bo score,Rater 3\na,1,ball,l,1,,2\n")
    )
    assert dict(zip(sheet.raters, sheet.ratings().task[0], strict=True)) == {"ann": 1, "3": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("Ann,2", "Ann,4"), "row 2: A score must be 0, 1, 2, 3 or empty, not '4'"),
        (CLEAN.replace("Ann,2", "Ann,2.5"), "not '2.5'"),
        (CLEAN.replace("2,2,1", "2,2,2"), "An element must be yes, no or empty"),
        (CLEAN.replace("Bo,3", "Ann,3"), "row 3: a/one was rated differently by the same rater"),
        (CLEAN.replace("left,Bo", "right,Bo"), "another patient, item or side in row 2"),
        (CLEAN.replace("hand-to-mouth", "19"), "row 4: unknown item '19'"),
        (CLEAN.replace(",p2,", ",,"), "row 4: the patient is empty"),
        (CLEAN.replace("patient", "ward"), "no patient column"),
        (CLEAN.replace("MTR_TS", "TS"), "must name its phase"),
        (CLEAN.replace(",MTR,", ",rating,"), "columns that mean the same: score, rating"),
        (CLEAN.replace("2.5", "2,5"), "more cells than columns"),
        (CLEAN.splitlines()[0], "no trial with a score"),
        ("", "no header row"),
        (CLEAN.encode("utf-16"), "Save it as CSV UTF-8"),
        (CLEAN + "\n" * 50_000, "over 50000 rows"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_sheet_that_cannot_be_trusted_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_sheet(saved(tmp_path, text))


def test_a_file_that_is_no_workbook(tmp_path):
    with pytest.raises(InputError, match="as an Excel workbook"):
        read_sheet(saved(tmp_path, CLEAN, "sheet.xlsx"))
