"""One fault of each kind. `benchmarks/faults.py` runs 1,000."""

import numpy as np
import pytest

from tests.deployment import HAPROXY, POSTGRES_BIN, wait_for
from tests.faults import ALONE, REPLICATED, Site


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("alone"), replicated=False) as site:
        yield site


@pytest.fixture(scope="module")
def replicated(tmp_path_factory):
    if not (HAPROXY and POSTGRES_BIN):
        pytest.skip("needs Debian's haproxy and postgresql")
    with Site(tmp_path_factory.mktemp("replicated"), replicated=True) as site:
        yield site


@pytest.mark.parametrize("kind", ALONE + REPLICATED)
def test_no_trial_is_lost_repeated_or_changed(request, points, kind):
    site = request.getfixturevalue("alone" if kind in ALONE else "replicated")
    before = len(site.stored)
    site.suffer(kind, *points("normal"), np.random.default_rng(len(kind)))
    assert len(site.stored) == before + 1


def test_the_proxy_follows_grpc_health(replicated):
    def news():
        return replicated.proxy.log.read_text()[seen:]

    wait_for(replicated.is_up)
    seen = len(replicated.proxy.log.read_text())
    replicated.database.crash()
    assert wait_for(lambda: "is DOWN, reason: Layer7" in news())
    seen += len(news())
    replicated.database.start()
    assert wait_for(lambda: "is UP, reason: Layer7 check passed" in news())
