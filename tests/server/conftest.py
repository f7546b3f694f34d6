import pytest

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.server.records.database import Database
from tests.deployment import Server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def site(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with Server(tmp_path_factory.mktemp("records"), *["--database", url] * bool(url)) as server:
        server.url, server.database = url, Database(server.data_dir, url)
        yield server


@pytest.fixture
def ann(site):
    with Client(Access(address=site.address, rater="Ann Ünal")) as client:
        yield client
