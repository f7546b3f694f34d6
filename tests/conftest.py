import functools
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["TRITON_INTERPRET"] = "1"

import pytest
from hypothesis import settings

from aratlive.edge_client.client import Client
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.experts.bundle import Bundle
from aratlive.models.perception.detectors import Detectors
from tests.deployment import POSTGRES_BIN, Postgres, Server
from tests.support import RENDERED, as_points, truth_of

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_data_folder(tmp_path_factory):
    os.environ["ARATLIVE_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))
    os.environ["ARATLIVE_STATE_DIR"] = str(tmp_path_factory.mktemp("state"))
    for name in ("ARATLIVE_SERVER", "ARATLIVE_DATABASE"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running.address


@pytest.fixture(scope="session")
def postgres():
    if POSTGRES_BIN is None:
        pytest.skip("needs Debian's postgresql")
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def points(detectors, bundle):
    return functools.cache(lambda name: as_points(name, detectors, bundle))


@pytest.fixture(scope="session")
def client(server):
    with Client(server) as connected:
        yield connected


@pytest.fixture(scope="session")
def rendered_events(client):
    """Scores each rendered trial once, for all the tests that look at it."""

    @functools.cache
    def events(name):
        truth = truth_of(name)
        return list(client.assess(Recording(RENDERED[name]), truth["item"], truth["side"], record=False))

    return events


@pytest.fixture(scope="session")
def detectors():
    return Detectors.on("cpu")


@pytest.fixture(scope="session")
def bundle():
    return Bundle.load()
