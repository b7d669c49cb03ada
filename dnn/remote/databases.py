"""The rows of an SQL query, through SQLAlchemy. They come a part at a time, in a read-only transaction."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from dnn._system.lazy import extra
from dnn.data.frames import from_columns
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Sheet, header_names
from dnn.data.sources import Database
from dnn.errors import InvalidInput, InvalidSetting
from dnn.options import option
from dnn.remote.urls import Url

DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}  # the one that the extra installs
PART_CELLS, FIRST_ROWS = 2**17, 1000
CONNECT_SECONDS = 30


def database_at(url: Url, reporter: Reporter) -> Database:
    return Database(url.name, partial(_read, url, reporter))


def _read(url: Url, reporter: Reporter, reading: Reading) -> Iterator[Sheet]:
    if not reading.query:
        raise InvalidSetting(
            f"for a database such as {url.name}, give {option('reading.query', 'SELECT * FROM a_table')}; "
            "the URL of a file starts with https://, s3:// or gs://"
        )
    sqlalchemy = extra("sqlalchemy", "sql", "reading a database")
    with url.explaining(), _engine(sqlalchemy, url).connect() as connection:
        connection.execution_options(stream_results=True, max_row_buffer=10 * FIRST_ROWS, no_parameters=True)
        result = connection.exec_driver_sql(reading.query)
        names, count = header_names(list(result.keys()), "the query"), 0
        rows = result.fetchmany(size := max(FIRST_ROWS, PART_CELLS // max(1, len(names))))
        while rows or not count:
            columns = list(zip(*rows, strict=True)) or [()] * len(names)
            yield from_columns(dict(zip(names, columns, strict=True)), url.name)
            if not rows:
                return
            reporter.progress("reading", count := count + len(rows), 0)
            rows = result.fetchmany(size)


def _engine(sqlalchemy: Any, url: Url) -> Any:
    address = sqlalchemy.make_url(url.text).set(drivername=DRIVERS.get(url.scheme, url.scheme))
    options = {}
    if address.get_backend_name() == "postgresql":
        options = {"postgresql_readonly": True}
        address = address.set(query={"connect_timeout": str(CONNECT_SECONDS), **address.query})
    elif address.get_backend_name() == "sqlite" and "uri" not in address.query:
        if not (path := Path(address.database or "")).is_file():
            raise InvalidInput(f"cannot read {url.name}: there is no such file. An absolute path follows sqlite:////")
        address = address.set(database=path.resolve().as_uri(), query={**address.query, "mode": "ro", "uri": "true"})
    return sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool, execution_options=options)
