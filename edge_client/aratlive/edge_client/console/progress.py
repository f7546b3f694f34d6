"""A patient's totals and main measures across their visits."""

from collections import Counter
from typing import Any

from aratlive.edge_client.client import Client
from aratlive.edge_client.export.visits import patient_visits
from aratlive.edge_client.visit.wire import sheet_of
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.visit import sheet_totals
from aratlive.v1 import records_pb2 as rpb

# By name: a title, and the factor to its unit.
_MEASURES = {
    "movement_time": ("Movement time, s", 1),
    "peak_hand_speed": ("Peak hand speed, m/s", 1),
    "trunk_displacement": ("Trunk travel, cm", 100),
    "movement_units": ("Peaks of speed (fewer is smoother)", 1),
}


def _measures(client: Client, trial_id: str) -> dict[str, list[float]]:
    """Each as an interval, of one standard deviation either way."""
    trial = client.call(client.records.GetTrial, rpb.GetTrialRequest(trial_id=trial_id)).trial
    found = {}
    for measure in trial.assessment.measures:
        if measure.name in _MEASURES and not measure.HasField("phase"):
            title, factor = _MEASURES[measure.name]
            found[title] = [
                factor * (measure.value - measure.sigma),
                factor * (measure.value + measure.sigma),
            ]
    return found


def progress(client: Client, patient_id: str, item: str) -> dict[str, Any]:
    """Measures are comparable only within an item. By default it is the one recorded most often."""
    visits = sorted(patient_visits(client, patient_id), key=lambda visit: visit.created.ToMicroseconds())
    counts = Counter(entry.item for visit in visits for entry in visit.entries if entry.trial_id)
    recorded = [one.name for one in ITEMS if one.name in counts]
    item = item if item in counts else max(recorded, key=counts.__getitem__, default="")
    rows = []
    for visit in visits:
        sheet = sheet_of(visit)
        trial_ids = {p.side.value: e.trial_id for p, e in sheet.items() if p.item == item and e.trial_id}
        rows.append(
            {
                "id": visit.id,
                "created": visit.created.ToJsonString(),
                "is_signed": visit.HasField("signature"),
                "totals": {side.value: totals["total"] for side, totals in sheet_totals(sheet).items()},
                "measures": {side: _measures(client, trial_id) for side, trial_id in trial_ids.items()},
            }
        )
    return {
        "code": visits[0].patient.code if visits else "",
        "visits": rows,
        "recorded": recorded,
        "item": item,
        "measures": [title for title, _ in _MEASURES.values()],
    }
