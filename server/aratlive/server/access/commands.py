"""The commands that set up and hand out access. They run on the server's machine."""

import json
from pathlib import Path

import click

from aratlive.models.errors import InputError
from aratlive.models.folders import write_private
from aratlive.server import certificates
from aratlive.server.records import revocations, tokens
from aratlive.server.records.database import Database
from aratlive.server.records.session import LOCAL_USER, Role, Session
from aratlive.server.settings import split_address, storage_options

_ADDRESS_FILE = "address"
_out_option = click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A new access file."
)


@click.group()
def access() -> None:
    """Set up TLS and tokens, and grant or revoke access."""


def _grant(data_dir: Path, database: str | None, name: str, role: Role, out: Path) -> None:
    folder = data_dir / "tls"
    if not (folder / certificates.AUTHORITY_KEY).exists():
        raise InputError(f"Access is not set up in {data_dir}. Run `aratlive access init` first.")
    certificate, key = certificates.client_certificate(folder)
    with Database(data_dir, database).writing() as connection:
        fields = {
            "address": (folder / _ADDRESS_FILE).read_text(encoding="utf-8"),
            "token": tokens.grant(Session(connection, LOCAL_USER), name, role),
            "ca_pem": (folder / certificates.AUTHORITY).read_text(encoding="ascii"),
            "certificate_pem": certificate.decode(),
            "key_pem": key.decode(),
        }
        write_private(out, json.dumps(fields, indent=1).encode())
    click.echo(f"Wrote {out} for {name} ({role.value}). It is a secret. Use it with: --server {out}")


@access.command()
@click.argument("address", metavar="HOST:PORT")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default="administrator.json", show_default=True
)
@storage_options
def init(address: str, out: Path, data_dir: Path, database: str | None) -> None:
    """Make the certificates for the address that clients will use, and the first administrator's access
    file."""
    host, _ = split_address(address)
    with Database(data_dir, database).engine.connect() as connection:
        is_first = not tokens.any_granted(connection)
    certificates.set_up(data_dir / "tls", [host])
    (data_dir / "tls" / _ADDRESS_FILE).write_text(address, encoding="utf-8")
    if is_first:
        _grant(data_dir, database, "administrator", Role.ADMINISTRATOR, out)
    click.echo("Start or restart the server. From now on it needs TLS and a token.")


@access.command()
@click.argument("name")
@click.option("--role", required=True, type=click.Choice([role.value for role in Role]))
@_out_option
@storage_options
def grant(name: str, role: str, out: Path, data_dir: Path, database: str | None) -> None:
    """Write an access file for a device or a person. A rater signs under NAME."""
    _grant(data_dir, database, name, Role(role), out)


@access.command()
@click.argument("name")
@storage_options
def revoke(name: str, data_dir: Path, database: str | None) -> None:
    """Refuse NAME's token from its next call on."""
    with Database(data_dir, database).writing() as connection:
        hashes = tokens.revoke(Session(connection, LOCAL_USER), name)
    revocations.remember(data_dir, hashes)
    click.echo(f"Revoked {name}.")


@access.command("list")
@storage_options
def list_tokens(data_dir: Path, database: str | None) -> None:
    """Show who has had a token, with the id that the audit trail knows them by."""
    with Database(data_dir, database).engine.connect() as connection:
        for row in tokens.all_tokens(connection):
            click.echo(
                f"{row.holder_id}  {row.role:13}  {'revoked' if row.revoked else 'active':7}  {row.name}"
            )
