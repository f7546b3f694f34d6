"""Reads the TOML files that users type."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from aratlive.models.errors import InputError

_MAX_BYTES = 2**20

Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is over 1 MB")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def validated(model: type[Model], fields: object, where: str) -> Model:
    """The message never quotes a value, which may be a camera's password."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
        raise InputError(f"{where} {place}: {problem['msg'].removeprefix('Value error, ')}.") from None
