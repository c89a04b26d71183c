from contextlib import closing

import pytest

from app.settings import Settings
from app.storage.migrate import open_database


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(data_dir=tmp_path / "data", database_url=database_url)


@pytest.fixture
def database(settings):
    with closing(open_database(settings)) as database:
        yield database
