import functools
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from aratlive.edge_client.client import Client
from aratlive.edge_client.local_server import local_server
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.vision.batching import Detectors
from tests.support import RENDERED, truth_of

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server():
    with local_server("cpu") as running:
        yield running.address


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
        return list(client.assess(Recording(RENDERED[name]), truth["item"], truth["side"]))

    return events


@pytest.fixture(scope="session")
def detectors():
    return Detectors.on("cpu")


@pytest.fixture(scope="session")
def bundle():
    return Bundle.load()
