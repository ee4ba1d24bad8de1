from contextlib import closing

import pytest

from truerisk.store.database import Database
from truerisk.store.schema import migrate


@pytest.fixture(scope="module")
def database(create_database):
    with closing(Database(create_database())) as database:
        migrate(database)
        yield database
