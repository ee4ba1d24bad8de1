"""Work other than runs that compute processes do for a waiting request."""

from pydantic import TypeAdapter
from pydantic_core import to_json

from truerisk.core.definition import parse
from truerisk.core.estimators import AnyEstimator
from truerisk.core.limits import WorkLimits
from truerisk.core.populations import Population
from truerisk.core.sampling import SampleRequest
from truerisk.datasets import UploadLimits, UploadOptions, describe, pack, read_table
from truerisk.reports import tables
from truerisk.store.definitions import Role

_SAMPLE = TypeAdapter(SampleRequest)
_DEFINITIONS: dict[Role, TypeAdapter] = {"population": TypeAdapter(Population), "estimator": TypeAdapter(AnyEstimator)}


def draw_sample(body: object, limits: WorkLimits, as_csv: bool) -> bytes:
    request = parse(_SAMPLE, body, limits)
    request.check(limits)
    rows = request.rows()
    return tables.as_csv(rows, rows[0]) if as_csv else to_json({"rows": rows})


def check_definition(role: Role, body: object, limits: WorkLimits) -> None:
    definition = parse(_DEFINITIONS[role], body, limits)
    if role == "population":
        definition.check(limits)


def read_upload(content: bytes, options: UploadOptions, limits: UploadLimits) -> tuple[str, bytes]:
    """A file's summary, as JSON, and its table in the stored format."""
    table = read_table(content, options, limits)
    return describe(table).model_dump_json(), pack(table)
