"""How a server is to run, checked before anything is loaded."""

import ipaddress
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import click

from aratlive.models import folders
from aratlive.models.errors import InputError
from aratlive.models.runtime.bundle import DEFAULT_BUNDLE
from aratlive.server.certificates import CERTIFICATE
from aratlive.server.limits import Limits


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"Cannot use the address {address!r}: give HOST:PORT, such as 127.0.0.1:50051.")
    return host, int(port)


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Settings:
    listen: str
    data_dir: Path
    database: str | None = field(default=None, repr=False)
    backend: str = "auto"
    bundle_dir: Path = DEFAULT_BUNDLE
    limits: Limits = field(default_factory=Limits)
    client_certificates: bool = False
    metrics: str | None = None
    owner_token: str = field(default_factory=secrets.token_urlsafe, repr=False)
    for_parent: bool = False  # started by another command, for itself alone
    shares_port: bool = False

    def __post_init__(self) -> None:
        host, _ = split_address(self.listen)
        if self.metrics:
            split_address(self.metrics)
        if self.tls_dir is None and (self.client_certificates or not _is_loopback(host)):
            raise InputError(
                f"Refusing to listen on {host}: without TLS and tokens, patients' video and records "
                "would be open. "
                "Run `aratlive access init HOST:PORT` first."
            )

    @cached_property
    def tls_dir(self) -> Path | None:
        return (
            self.data_dir / "tls"
            if (self.data_dir / "tls" / CERTIFICATE).exists() and not self.for_parent
            else None
        )


def storage_options(command: Callable[..., None]) -> Callable[..., None]:
    in_folder = click.option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        default=folders.data_dir,
        help="For the records, certificates and log. Default: ARATLIVE_DATA_DIR, or the user's data folder.",
    )
    by_url = click.option(
        "--database",
        envvar="ARATLIVE_DATABASE",
        show_envvar=True,
        metavar="URL",
        help="PostgreSQL, instead of SQLite.",
    )
    return in_folder(by_url(command))
