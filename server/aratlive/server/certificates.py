"""A site's own certificate authority, and the certificates that it signs."""

import datetime
import ipaddress
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from aratlive.models.errors import InputError
from aratlive.models.folders import write_private

AUTHORITY, AUTHORITY_KEY, CERTIFICATE, KEY = "ca.pem", "ca.key", "server.pem", "server.key"
_FOR_PROXY = "check.pem"  # lets a health check through where client certificates are required
_AUTHORITY_DAYS, _LEAF_DAYS = 7300, 1825
_PEM = serialization.Encoding.PEM


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _issue(
    name: str, days: int, extensions: Sequence[x509.ExtensionType], folder: Path | None
) -> tuple[bytes, bytes]:
    """A certificate and its key, signed by the authority in `folder`, or else by itself."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    signer = (
        serialization.load_pem_private_key((folder / AUTHORITY_KEY).read_bytes(), None) if folder else key
    )
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    builder = (
        x509.CertificateBuilder(
            _named("aratlive authority"), _named(name), key.public_key(), x509.random_serial_number()
        )
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=days))
        .add_extension(x509.BasicConstraints(ca=folder is None, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    key_pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(signer, hashes.SHA256()).public_bytes(_PEM), key_pem


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        if not all(part.replace("-", "").isalnum() and part.isascii() for part in host.split(".")):
            raise InputError(f"{host!r} is neither a host name nor an IP address.") from None
        return x509.DNSName(host)


def set_up(folder: Path, hosts: Sequence[str]) -> None:
    """Run again, it renews the server's certificate and keeps the authority, so access files stay good."""
    names = x509.SubjectAlternativeName(
        list(map(_alternative_name, dict.fromkeys([*hosts, "localhost", "127.0.0.1"])))
    )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / AUTHORITY).exists():
        certificate, key = _issue("aratlive authority", _AUTHORITY_DAYS, [], None)
        write_private(folder / AUTHORITY_KEY, key)
        write_private(folder / AUTHORITY, certificate)
    purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
    server = _issue("aratlive server", _LEAF_DAYS, [names, purpose], folder)
    for name, data in zip(
        (CERTIFICATE, KEY, _FOR_PROXY), (*server, b"".join(client_certificate(folder))), strict=True
    ):
        (folder / name).unlink(missing_ok=True)
        write_private(folder / name, data)


def client_certificate(folder: Path) -> tuple[bytes, bytes]:
    return _issue(
        "aratlive client", _LEAF_DAYS, [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])], folder
    )
