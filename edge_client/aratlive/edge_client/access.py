"""Where a server is, and how to be let in."""

import ipaddress
from contextlib import suppress
from pathlib import Path

import grpc
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from aratlive.models.errors import InputError
from aratlive.models.folders import owner_file

_MAX_FILE_BYTES = 2**16
_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # a proxy set for the web must not be sent patients' video
    ("grpc.max_receive_message_length", 64 * 2**20),
    ("grpc.use_local_subchannel_pool", 1),  # each client has its own connection, for a balancer to place
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # Pings notice a frozen server or a dead link. The server allows them at this rate.
    ("grpc.keepalive_time_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 7000),
    ("grpc.http2.max_pings_without_data", 0),
]


class Access(BaseModel):
    """An access file holds the first five."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    address: str
    token: str = Field(default="", repr=False, pattern=r"^[\w-]*$")
    ca_pem: str = Field(default="", repr=False)
    certificate_pem: str = Field(default="", repr=False)
    key_pem: str = Field(default="", repr=False)
    rater: str = ""  # heeded only where the token names nobody
    blinded: bool = False

    @staticmethod
    def parse(server: str) -> "Access":
        """HOST:PORT, or the path of an access file."""
        if server.rpartition(":")[2].isdecimal():
            return Access(address=server)
        try:
            with Path(server).open("rb") as file:
                return Access.model_validate_json(file.read(_MAX_FILE_BYTES))
        except (OSError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else error.errors()[0]["msg"]
            raise InputError(f"{server!r} is neither HOST:PORT nor an access file ({cause}).") from None

    def channel(self) -> grpc.Channel:
        if self.ca_pem:
            pems = (pem.encode() or None for pem in (self.ca_pem, self.key_pem, self.certificate_pem))
            return grpc.secure_channel(self.address, grpc.ssl_channel_credentials(*pems), _CHANNEL_OPTIONS)
        host = self.address.rpartition(":")[0].strip("[]")
        try:
            is_local = host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            is_local = False
        if not is_local:
            raise InputError(f"Refusing to send to {self.address} without TLS. Give --server an access file.")
        return grpc.insecure_channel(self._loopback_address(), _CHANNEL_OPTIONS)

    def _loopback_address(self) -> str:
        """Localhost is two addresses, and another user could listen on the one that is left free."""
        host, _, port = self.address.rpartition(":")
        if host != "localhost":
            return self.address
        served = [a for a in (f"127.0.0.1:{port}", f"[::1]:{port}") if owner_file(a).exists()]
        return max(served, key=lambda a: owner_file(a).stat().st_mtime, default=f"127.0.0.1:{port}")

    def _owners_token(self) -> str:
        """Of a server that this user runs without TLS. A restart changes it, so it is read each time."""
        if not self.ca_pem:
            with suppress(InputError):
                return Access.parse(str(owner_file(self._loopback_address()))).token
        return ""

    def metadata(self) -> tuple[tuple[str, str | bytes], ...]:
        token = self.token or self._owners_token()
        given: dict[str, str | bytes] = {
            "authorization": token and f"Bearer {token}",
            "aratlive-rater-bin": self.rater.encode(errors="replace"),
            "aratlive-blinded": "1" * self.blinded,
        }
        return tuple((key, value) for key, value in given.items() if value)
