"""A step's results file, which is whole and up to date at every moment, in case the step is killed."""

import json
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Results:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.fields: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {"parts": {}}

    def save(self) -> None:
        draft = self._path.with_suffix(".draft")
        draft.write_text(json.dumps(self.fields, indent=1) + "\n", encoding="utf-8")
        draft.replace(self._path)

    @contextmanager
    def part(self, name: str) -> Iterator["Part"]:
        """An exception fails this part alone, and the step goes on to the next."""
        fields: dict[str, Any] = {}
        self.fields["parts"][name] = fields
        part, started_s, outcome = Part(self, fields), time.perf_counter(), {"status": "passed"}
        part.record(status="unfinished")
        try:
            yield part
        except Exception as error:
            traceback.print_exc()
            outcome = {"status": "failed", "error": repr(error)}
        part.record(**outcome, seconds=round(time.perf_counter() - started_s, 1))

    def parts_not_passed(self) -> list[str]:
        return [name for name, fields in self.fields["parts"].items() if fields["status"] != "passed"]


class Part:
    def __init__(self, results: Results, fields: dict[str, Any]) -> None:
        self._results, self._fields = results, fields

    def record(self, **figures: Any) -> None:
        self._fields.update(figures)
        self._results.save()


def require(holds: bool, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)
