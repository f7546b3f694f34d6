import pytest

from tests.clinic import Clinic


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    with Clinic(tmp_path_factory.mktemp("clinic")) as running:
        yield running


@pytest.fixture
def page(clinic):
    with clinic.page() as opened:
        yield opened
