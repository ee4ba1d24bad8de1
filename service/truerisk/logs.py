"""The log's format: one line for each event, on standard error, with the id of the request that caused it."""

import logging
import time
from contextvars import ContextVar

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        cause = f" request={request_id.get()}" if request_id.get() else ""
        return f"{moment}.{int(record.msecs):03d}Z {record.levelname}{cause} {record.message}"


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("truerisk").setLevel(level)
    # DBOS installs a format of its own unless its logger has a handler.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
