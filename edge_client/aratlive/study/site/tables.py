"""The rows of a CSV file or an Excel workbook, as text."""

import csv
import io
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import openpyxl

from aratlive.models.errors import InputError

MAX_FILE_BYTES, MAX_ROWS, _MAX_COLUMNS = 10 * 2**20, 50_000, 200
_MAX_UNPACKED_BYTES = 200 * 2**20

Table = list[list[str]]


def readings(path: Path) -> Iterator[Table]:
    """Each sheet of a workbook, or a text file split by each usual separator. The caller knows its header."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is over {MAX_FILE_BYTES // 2**20} MB, which is the limit for a ratings sheet."
        )
    for rows in _sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _splits(path):
        if len(rows) > MAX_ROWS:
            raise InputError(f"{path} has over {MAX_ROWS} rows, which is the limit for a ratings sheet.")
        yield [[" ".join(cell.split()) for cell in row] for row in rows]


def _splits(path: Path) -> Iterator[Table]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        for separator in ",;\t|":
            yield list(
                islice(
                    csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), MAX_ROWS + 1
                )
            )
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} ({error}). Save it as CSV UTF-8, or as .xlsx.") from error


def _sheets(path: Path) -> list[Table]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError("it is far too large when unpacked")
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        tables = []
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs record a sheet as one cell in size
            rows = islice(sheet.iter_rows(max_col=_MAX_COLUMNS, values_only=True), MAX_ROWS + 1)
            tables.append([["" if cell is None else str(cell) for cell in row] for row in rows])
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"Cannot read {path} as an Excel workbook: {error}") from error
    return tables
