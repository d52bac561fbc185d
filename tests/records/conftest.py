import pytest
from record_support import running_postgres


@pytest.fixture(scope="package")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The settings that choose each kind of database."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    return {"data_dir": tmp_path, "database_url": url}
