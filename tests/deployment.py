"""Real servers, PostgreSQL, HAProxy and a link that can be cut, all on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from aratlive.edge_client.access import Access
from aratlive.models.folders import owner_file
from tests.support import ARATLIVE, ROOT, run_cli

POSTGRES_BIN = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
HAPROXY = shutil.which("haproxy", path=f"{os.environ['PATH']}:/usr/sbin")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def wait_for(condition, timeout_s=60):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.02)
    return result


def fetch(url):
    with build_opener(ProxyHandler({})).open(url, timeout=10) as response:
        return response.read().decode()


class Running:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Server(Running):
    def __init__(self, data_dir, *options, address=None):
        self.address, self.metrics, self.data_dir = address or free_address(), free_address(), data_dir
        self.options = ["--data-dir", data_dir, "--listen", self.address, "--metrics", self.metrics, *options]

    def start(self):
        command = [*ARATLIVE, "serve", "--backend", "cpu", "--processes", "1", *map(str, self.options)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        assert self.process.stdout.readline().startswith("Listening on")

    def owners_access(self, address):
        """For reaching it at another address, where its owner's token would not be looked for."""
        return Access.parse(str(owner_file(self.address))).model_copy(update={"address": address})

    def is_scoring(self):
        return "aratlive_trials_in_progress 0.0" not in fetch(f"http://{self.metrics}/metrics")


def set_up_access(data_dir, address, *options):
    """The administrator's."""
    result = run_cli(
        "access", "init", address, "--out", data_dir / "admin.json", "--data-dir", data_dir, *options
    )
    assert result.returncode == 0, result.stderr
    return Access.parse(str(data_dir / "admin.json"))


class Postgres(Running):
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="aratlive-pg-")), free_address().split(":")[1]
        self._as_user = []
        if os.geteuid() == 0:
            # It refuses to run as root. subprocess's `user` would fork, which can crash beside gRPC's
            # threads.
            self._as_user = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--init-groups"]
            shutil.chown(self.folder, "postgres")
        self.run("initdb", "-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync")

    def run(self, program, *arguments):
        subprocess.run(
            [*self._as_user, POSTGRES_BIN / program, *arguments],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-p {self.port} -k . -h 127.0.0.1")

    def crash(self):
        self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def kill(self):
        self.crash()
        shutil.rmtree(self.folder)

    def new_database(self):
        self.run(
            "createdb", "-h", "127.0.0.1", "-p", self.port, "-U", "postgres", name := f"d{uuid.uuid4().hex}"
        )
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"


class Proxy(Running):
    def __init__(self, address, replicas, tls_dir):
        self._settings = {"ARATLIVE_LISTEN": address, "ARATLIVE_TLS_DIR": str(tls_dir)}
        self._settings |= {f"ARATLIVE_REPLICA_{n}": replica.address for n, replica in enumerate(replicas, 1)}
        self.log = tls_dir.parent / "haproxy.log"

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [HAPROXY, "-db", "-f", ROOT / "deploy/haproxy.cfg"], env=self._settings, stderr=log
            )


class Link(Running):
    """Relays TCP to one address."""

    def __init__(self, target):
        self.address, self._target, self._sockets = free_address(), target, []

    def start(self):
        listener = socket.create_server(("127.0.0.1", int(self.address.split(":")[1])))
        self._sockets = [listener]
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                ours, _ = listener.accept()
                try:
                    theirs = socket.create_connection(("127.0.0.1", int(self._target.split(":")[1])))
                except OSError:
                    ours.close()
                    continue
                self._sockets += [ours, theirs]
                for ends in ((ours, theirs), (theirs, ours)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    @staticmethod
    def _copy(source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        source.close()

    def kill(self):
        for one in self._sockets:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()
