"""Reads the wire's messages, and writes them as JSON for the console's pages and for `--json`."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from aratlive.v1 import assessment_pb2 as pb


def as_json(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)


def was_observable(assessment: pb.Assessment) -> bool:
    """Whether enough was seen for the trial to be scored, by the models or from their evidence."""
    return any(gate.name == "observability" and gate.passed for gate in assessment.gates)
