"""Which server each of the spool's folders belongs to."""

import hashlib
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from aratlive.edge_client.access import Access
from aratlive.edge_client.spool import spool_folder
from aratlive.models.folders import private_draft


class _Label(BaseModel):
    address: str = ""
    authority_sha256: str = ""  # of the site's certificate, which outlasts a change of address


def _label_of(folder: Path) -> _Label:
    try:
        return _Label.model_validate_json(folder.with_suffix(".json").read_bytes())
    except (OSError, ValidationError):
        return _Label()


def all_folders() -> list[Path]:
    """A server that has a label is among them, even if nothing was ever spooled for it."""
    return sorted({path.with_suffix("") for path in spool_folder(None).parent.glob("[!.]*")})


def server_name(folder: Path) -> str:
    """Its address, or else its folder's name, which is `local` for the server that a command starts."""
    return _label_of(folder).address or folder.name


def folder_for(server: Access | None) -> Path:
    """A server that has moved keeps its folder, if its certificate shows that it is the same one."""
    if server is None:
        return spool_folder(None)
    label = _Label(
        address=server.address,
        authority_sha256=server.ca_pem and hashlib.sha256(server.ca_pem.encode()).hexdigest(),
    )
    folder = spool_folder(server.address)
    holder = _label_of(folder).authority_sha256
    if holder not in ("", label.authority_sha256):  # another site's server had this address
        folder = spool_folder(f"{server.address} {label.authority_sha256}")
    if label.authority_sha256 and not folder.exists():
        same_site = (f for f in all_folders() if _label_of(f).authority_sha256 == label.authority_sha256)
        folder = next(same_site, folder)
    if _label_of(folder) != label:
        with suppress(OSError):  # a trial can be scored with the disk full
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with private_draft(folder.with_suffix(".json")) as draft:
                draft.write_text(label.model_dump_json(), encoding="utf-8")
    return folder
