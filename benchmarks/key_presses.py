"""How soon the console shows a key's result, and opens each page, with 10,000 visits stored.

python -m benchmarks.key_presses

The server, the console and Chromium share the machine. A press is timed from the browser's own stamp on the
key to the frame after the page has changed. The stored visits are copies of one signed visit of both arms,
with five trials each."""

import json
import statistics
import tempfile
import time
import uuid
from collections import defaultdict
from pathlib import Path

from sqlalchemy import insert, select, text

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.protocol.items import ITEMS
from aratlive.server.records import schema
from aratlive.server.records.database import Database
from tests.clinic import Clinic, begin
from tests.support import RENDERED, ask, new_visit, performed, update

VISITS, VISITS_OF_A_PATIENT, TRIALS_OF_A_VISIT, ROUNDS = 10_000, 5, 5, 3
# A tap acts when its key comes up.
_STOPWATCH = """([type, selector]) => {
  window.shown_ms = new Promise((resolve) => addEventListener(type, ({timeStamp}) => {
    const observer = new MutationObserver(() => {
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
    });
    const options = {childList: true, subtree: true, attributes: true, characterData: true};
    observer.observe(document.querySelector(selector), options);
  }, {once: true, capture: true}));
}"""


def _fill(clinic: Clinic) -> tuple[str, str, str]:
    """Gives the ids of a filmed trial, its visit, and a patient with several visits."""
    client = clinic.client
    visit = new_visit(client, video_consent=True)
    *_, last = client.assess(Recording(RENDERED["trunk-lean"]), "block-5cm", "right", visit_id=visit.id)
    clinic.enter(visit.id, {item.name: 3 for item in ITEMS}, side="SIDE_LEFT")
    update(client, visit, *(performed(item.name, 2) for item in ITEMS))
    update(client, visit, performed("block-5cm", 2, trial_id=last.assessment.trial_id))
    ask(client, "SignVisit", visit_id=visit.id)
    with Database(clinic.server.data_dir).writing() as connection:

        def rows(table):
            columns = [column for column in table.c if column.name != "seq"]
            return [row._asdict() for row in connection.execute(select(*columns))]

        (model,), (trial,) = rows(schema.visits), rows(schema.trials)
        parts = {table: rows(table) for table in (schema.entries, schema.signatures)}
        for number in range(VISITS):
            if number % VISITS_OF_A_PATIENT == 0:
                patient_id = str(uuid.uuid4())
                connection.execute(
                    insert(schema.patients), dict.fromkeys(schema.patients.c.keys(), patient_id)
                )
            own = {
                "id": str(uuid.uuid4()),
                "patient_id": patient_id,
                "created_us": model["created_us"] + number,
            }
            connection.execute(
                insert(schema.visits), model | own | {"number": number % VISITS_OF_A_PATIENT + 1}
            )
            for table, copied in parts.items():
                connection.execute(insert(table), [row | {"visit_id": own["id"]} for row in copied])
            trials = [
                trial | {"id": str(uuid.uuid4()), "visit_id": own["id"], "urgency": number % 3000}
                for _ in range(TRIALS_OF_A_VISIT)
            ]
            connection.execute(insert(schema.trials), trials)
        assert connection.execute(text("SELECT count(*) FROM visits")).scalar() > VISITS
    return last.assessment.trial_id, visit.id, patient_id


def main() -> None:
    times_ms = defaultdict(list)

    def press(kind: str, key: str, changes: str) -> None:
        page.evaluate(_STOPWATCH, ["keyup" if key == "Space" else "keydown", changes])
        page.keyboard.press(key)
        times_ms[kind].append(page.evaluate("shown_ms"))
        page.wait_for_timeout(550)

    def visit_page(kind: str, path: str, shows: str) -> None:
        started_s = time.perf_counter()
        page.evaluate("path => { location.hash = `#/${path}` }", path)
        page.wait_for_function("shows => document.querySelector(shows)", arg=shows)
        times_ms[kind].append(1000 * (time.perf_counter() - started_s))

    with tempfile.TemporaryDirectory() as folder, Clinic(Path(folder)) as clinic:
        trial_id, visit_id, patient_id = _fill(clinic)
        with clinic.page("Ann") as page:
            for _ in range(ROUNDS):
                begin(page, patient_id)
                press("start a recording", "Space", "#pedal")
                page.get_by_text("Score 3").wait_for()
                for key in ("Space", "Space", "u", *"212n121212121212n1"):
                    press("score, skip or undo", key, "aside")
                press("score, skip or undo", "Space", "aside")
                for key in "1212n121212121212n1":
                    press("score, skip or undo", key, "aside")
                visit_page("open a trial with video", f"trial/{trial_id}", ".review")
                for key in ("1", "ArrowDown", "2", "q", "ArrowDown", "3"):
                    press("rate", key, ".ratings")
                for _ in range(10):
                    press("step a frame", "ArrowRight", ".clock")
                visit_page("open the queue", "review", "tbody tr")
                visit_page("open a signed visit", f"visit/{visit_id}", "#signed")
                visit_page("open a patient", f"patient/{patient_id}", ".patient")
                visit_page("open the list of visits", "", ".home tbody tr")
    report = {
        kind: {
            "count": len(found),
            "median_ms": round(statistics.median(found)),
            "longest_ms": round(max(found)),
        }
        for kind, found in times_ms.items()
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
