"""A FHIR R4B bundle. We found no LOINC or SNOMED code for the ARAT, so the codes are our own."""

import json
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import UUID, uuid5

from aratlive.edge_client.export.visits import KIND_NAMES, SIDE_NAMES, FullVisit
from aratlive.edge_client.visit.wire import place_of
from aratlive.edge_client.visit.wording import Amended, amended
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.visit import ITEMS_OF

_OURS = UUID("5f0c6c1e-7d0b-4a0e-9b55-a7a7c0de0057")
CODE_SYSTEM = _OURS.urn
_DISPLAYS = {
    **{item.name: f"ARAT: {item.title}" for item in ITEMS},
    **{name: f"ARAT: {name} subscale" for name in ITEMS_OF},
    "total": "ARAT: total",
    "performed": "Performed by the patient",
    "credited": "Credited by one of Lyle's skip rules",
}
_NOT_PERFORMED = {
    "coding": [
        {"system": "http://terminology.hl7.org/CodeSystem/data-absent-reason", "code": "not-performed"}
    ]
}

Resource = dict[str, Any]


def _concept(code: str) -> Resource:
    return {"coding": [{"system": CODE_SYSTEM, "code": code, "display": _DISPLAYS[code]}]}


def _observations(full: FullVisit) -> Iterator[Resource]:
    visit, changed = full.visit, list(amended(full.visit))

    def identity(side: int, code: str) -> UUID:
        return uuid5(UUID(visit.id), f"{side} {code}")

    def observation(side: Any, code: str) -> Resource:
        last = [visit.signature, *visit.amendments][-1]
        return {
            "resourceType": "Observation",
            "id": str(identity(side, code)),
            "status": full.status,
            "code": _concept(code),
            "subject": {"reference": UUID(visit.patient.id).urn},
            "effectiveDateTime": visit.created.ToJsonString(),
            "bodySite": {"text": f"{SIDE_NAMES[side]} arm"},
        } | (
            {"issued": last.time.ToJsonString(), "performer": [{"display": last.rater}]}
            if full.is_signed
            else {}
        )

    for entry in visit.entries:
        scored = (
            {"valueInteger": entry.score, "method": _concept(KIND_NAMES[entry.kind])}
            if entry.HasField("score")
            else None
        )
        notes = [_annotation(one) for one in changed if one.change and one.change.place == place_of(entry)]
        resource = observation(entry.side, entry.item) | (scored or {"dataAbsentReason": _NOT_PERFORMED})
        yield resource | ({"note": notes} if notes else {})
    for total in visit.totals:
        entered = [
            e.item for e in visit.entries if e.side == total.side and e.item in ITEMS_OF.get(total.name, ())
        ]
        members = [
            {"reference": identity(total.side, code).urn}
            for code in (ITEMS_OF if total.name == "total" else entered)
        ]
        resource = observation(total.side, total.name) | ({"hasMember": members} if members else {})
        if total.low == total.high:
            resource["valueInteger"] = total.low
        else:
            resource["valueRange"] = {"low": {"value": total.low}, "high": {"value": total.high}}
        notes = [{"text": _plain(visit.note)}] if visit.note else []
        notes += map(_annotation, changed)
        yield resource | ({"note": notes} if notes and total.name == "total" else {})


def _annotation(one: Amended) -> Resource:
    return {
        "authorString": one.amendment.rater,
        "time": one.amendment.time.ToJsonString(),
        "text": _plain(f"Amended. {one.what}. Reason: {one.amendment.reason}"),
    }


def _plain(text: str) -> str:
    """A note is Markdown in FHIR."""
    return "".join(f"\\{character}" if character in "\\`*_[]<>#!&" else character for character in text)


def fhir(visits: Iterable[FullVisit]) -> dict[str, bytes]:
    concepts = [{"code": code, "display": display} for code, display in _DISPLAYS.items()]
    system = {
        "url": CODE_SYSTEM,
        "name": "AratliveArat",
        "status": "active",
        "content": "complete",
        "caseSensitive": True,
    }
    resources: dict[str, Resource] = {
        str(_OURS): {"resourceType": "CodeSystem", "id": str(_OURS), **system, "concept": concepts}
    }
    for full in visits:
        patient = full.visit.patient
        resources[patient.id] = {
            "resourceType": "Patient",
            "id": patient.id,
            "identifier": [{"value": patient.code}],
        }
        resources |= {observation["id"]: observation for observation in _observations(full)}
    entries = [{"fullUrl": UUID(key).urn, "resource": resource} for key, resource in resources.items()]
    return {
        "fhir.json": json.dumps(
            {"resourceType": "Bundle", "type": "collection", "entry": entries}, indent=1
        ).encode()
    }
