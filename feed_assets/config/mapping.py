"""How a document becomes typed rows."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from feed_assets.config.fields import Model, invalid

if TYPE_CHECKING:
    import polars as pl

KINDS = (
    "varchar",
    "integer",
    "bigint",
    "decimal",
    "double",
    "boolean",
    "date",
    "timestamp",
    "xml",
    "enclosure",
)


@dataclass(frozen=True)
class ColumnType:
    kind: str = "varchar"
    size: int | None = None  # a varchar's length, or a decimal's precision
    scale: int | None = None
    is_list: bool = False

    @classmethod
    def parse(cls, text: Any) -> "ColumnType":
        if isinstance(text, cls):
            return text
        found = re.fullmatch(r"(\w+)(?:\((\d+)(?:,(\d+))?\))?(\[\])?", str(text).lower().replace(" ", ""))
        if not found or found[1] not in KINDS:
            raise invalid(f"{text!r} is not a type. The types are {', '.join(KINDS)}.")
        size, scale = (int(number) if number else None for number in found.group(2, 3))
        return cls(found[1], size, scale, bool(found[4]))

    def __str__(self) -> str:
        sizes = ",".join(str(number) for number in (self.size, self.scale) if number is not None)
        return self.kind + (f"({sizes})" if sizes else "") + ("[]" if self.is_list else "")

    def polars(self) -> "pl.DataType":
        import polars as pl

        types: dict[str, pl.DataType] = {
            "varchar": pl.String(),
            "xml": pl.String(),
            "integer": pl.Int32(),
            "bigint": pl.Int64(),
            "double": pl.Float64(),
            "boolean": pl.Boolean(),
            "date": pl.Date(),
            "timestamp": pl.Datetime("us", "UTC"),
            "enclosure": pl.Struct({"url": pl.String, "type": pl.String, "length": pl.Int64}),
        }
        item = pl.Decimal(self.size, self.scale or 0) if self.kind == "decimal" else types[self.kind]
        return pl.List(item) if self.is_list else item


class Column(Model):
    """One column. A bare string is a text column's path."""

    path: str | None = Field(None, description="A Data Factory bracket path, or XPath 1.0.")
    type: Annotated[
        ColumnType, PlainValidator(ColumnType.parse), PlainSerializer(str), WithJsonSchema({"type": "string"})
    ] = Field(ColumnType(), description="The column's type.")
    hidden: bool = Field(False, description="Read for `sql` and `where`, but not stored.")
    descriptive: bool = Field(False, description="Stored, but a change in it alone is no revision.")

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Mapping(Model):
    """The keys of a feed that decide its rows."""

    reader: Literal["mapping", "news"] = Field("mapping", description="`news` reads RSS, Atom and JSON Feed.")
    rows: str | None = Field(None, description="The path of the repeating element.")
    columns: dict[str, Column] = Field({}, description="The table's columns, in order.")
    namespaces: dict[str, str] = Field({}, description="Prefixes, each with its URI.")
    date: str | None = Field(None, description="The partition column.")

    @property
    def stored_columns(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if not column.hidden}
