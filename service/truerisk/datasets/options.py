"""What the sender of a file can say about it, and what the operator allows."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from truerisk.core.errors import Refusal, pointer_to

ColumnType = Literal["number", "category", "verbatim"]
Words = Annotated[list[str], Field(max_length=200)]


class UploadLimits(BaseModel):
    """How large an uploaded file may be."""

    model_config = ConfigDict(frozen=True)

    max_upload_bytes: int = Field(256 * 2**20, gt=0, description="Bytes in one uploaded file.")
    max_unpacked_bytes: int = Field(2**30, gt=0, description="Bytes in an xlsx file once it is unpacked.")
    max_rows: int = Field(5_000_000, gt=0, description="Rows in an uploaded file, counting empty ones.")
    max_columns: int = Field(10_000, gt=0, description="Columns in an uploaded file.")
    max_upload_cells: int = Field(100_000_000, gt=0, description="Rows times columns in an uploaded file.")
    max_levels: int = Field(1_000_000, gt=0, description="Levels of one category, unless it only labels the rows.")

    def check_shape(self, rows: int, columns: int) -> None:
        for count, limit, what in (
            (columns, self.max_columns, "columns"),
            (rows, self.max_rows, "rows"),
            (rows * columns, self.max_upload_cells, "cells"),
        ):
            if count > limit:
                raise Refusal("/file", f"the file has {count:,} {what} or more, and the limit is {limit:,}")


class UploadOptions(BaseModel):
    """Settles what a file leaves open. Each field also takes the text of a form field."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    types: dict[str, ColumnType] = Field(
        default_factory=dict,
        description='Types by column, as JSON such as `{"region": "category"}` or as `region:category,age:number`. '
        "`verbatim` is a category in which letter case counts and `NA` is a label.",
    )
    missing_values: Words | dict[str, Words] = Field(
        default_factory=list,
        description="More values that mean missing: `-99,refused`, a JSON list, or lists by column such as "
        '`{"age": [-99]}`.',
    )
    sheet: str | None = Field(None, description="The workbook's sheet, by name or by position from 1.")
    header_row: int | None = Field(
        None, ge=0, description="The row that names the columns, from 1. With 0 they are called `x1`, `x2` and so on."
    )
    delimiter: Literal[",", ";", "\t", "|", " "] | None = Field(
        None, description="What separates the cells of a text file. `tab`, `space` and the like can be spelt out."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark: `point` or `comma`.")
    encoding: str | None = Field(
        None, description="A text file's encoding, such as `cp1251`, if it is not Unicode or Windows-1252."
    )

    @classmethod
    def from_form(cls, fields: Mapping[str, str]) -> Self:
        """The options in a form. A field left empty is not given."""
        try:
            return cls.model_validate({name: text for name, text in fields.items() if text})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            if name not in cls.model_fields:
                detail = f"unknown field; the fields are file, {', '.join(cls.model_fields)}"
            else:
                detail = f"{fault['msg']}. {cls.model_fields[name].description}"
            raise Refusal(pointer_to(name), detail) from None

    @field_validator("types", mode="before")
    @classmethod
    def _read_types(cls, given: Any) -> Any:
        given = _json_or_items(given)
        if isinstance(given, list):
            pairs = (str(item).rpartition(":") for item in given)
            return {name.strip(): kind.strip() for name, _, kind in pairs}
        return given

    @field_validator("missing_values", mode="before")
    @classmethod
    def _read_missing_values(cls, given: Any) -> Any:
        given = _json_or_items(given)
        if isinstance(given, dict):
            return {name: values if isinstance(values, list) else [values] for name, values in given.items()}
        return given

    @field_validator("delimiter", "decimal", mode="before")
    @classmethod
    def _read_mark(cls, given: Any) -> Any:
        spelt = {"comma": ",", "point": ".", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
        return spelt.get(given, given) if isinstance(given, str) else given


def _json_or_items(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if not given.lstrip().startswith(("{", "[")):
        return [item.strip().strip('"') for item in given.split(",") if item.strip()]
    try:
        return json.loads(given)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
