from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from pytest_alembic.tests import (  # noqa: F401
    test_model_definitions_match_ddl,
    test_single_head_revision,
    test_up_down_consistency,
    test_upgrade,
)

from truerisk.store import schema
from truerisk.store.database import Database


@pytest.fixture
def alembic_config():
    return schema.alembic_config()


@pytest.fixture
def alembic_engine(create_database):
    with closing(Database(create_database())) as database:
        yield database.engine


def test_several_processes_can_migrate_at_once(create_database):
    url = create_database()

    def migrate(_):
        with closing(Database(url)) as database:
            schema.migrate(database)
            with database.reading() as connection:
                return connection.scalars(sa.text("SELECT version_num FROM alembic_version")).all()

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(migrate, range(3))) == [["0001"]] * 3


def test_a_database_from_a_later_version_is_left_alone(database):
    with database.writing() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = 'later'"))
    with pytest.raises(schema.SchemaTooNew):
        schema.migrate(database)
