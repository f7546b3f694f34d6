"""What each failure is called on the wire."""

import logging
import sqlite3
import traceback

from google.protobuf.message import DecodeError
from grpc import StatusCode
from sqlalchemy.exc import DBAPIError, TimeoutError

from aratlive.models.errors import InputError, SetupError

log = logging.getLogger(__name__)

RETRY_SOON = (("grpc-retry-pushback-ms", "500"),)
ERASED = (("aratlive-erased", "1"),)
STALE = (("aratlive-stale", "1"),)


class Refusal(Exception):
    def __init__(self, code: StatusCode, details: str, trailers: tuple[tuple[str, str], ...] = ()) -> None:
        super().__init__(details)
        self.code, self.trailers = code, trailers


def as_refusal(error: Exception) -> Refusal:
    """Only a failure's kind and place are logged, since its text may quote a patient's data."""
    match error:
        case Refusal():
            return error
        case InputError():
            return Refusal(StatusCode.INVALID_ARGUMENT, str(error))
        case DecodeError():
            return Refusal(StatusCode.INVALID_ARGUMENT, "A message is not of the type that this call takes.")
        case SetupError():
            return Refusal(StatusCode.INTERNAL, str(error))
        case DBAPIError() | sqlite3.Error() | TimeoutError() | OSError():
            log.error("Storage failed: %s.", type(getattr(error, "orig", error)).__name__)
            return Refusal(
                StatusCode.UNAVAILABLE,
                "The server's storage is down or full. Nothing was changed.",
                RETRY_SOON,
            )
    log.error(
        "A call failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return Refusal(StatusCode.INTERNAL, "The server failed on this call; its log has the place.")
