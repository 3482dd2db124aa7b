"""A document's rows as text: what every layout produces, before types."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

SEPARATOR = "\0"  # between several matches of one path; no XML text can hold it
_PACK_AT = 20_000


class Values:
    """A growing column. Python's objects are several times the size of Polars' values, so few are kept."""

    __slots__ = ("_dtype", "_loose", "_packed")

    def __init__(self, dtype: type[pl.DataType] = pl.String) -> None:
        self._dtype = dtype
        self._loose: list[Any] = []
        self._packed: list[pl.Series] = []

    def extend(self, values: "Sequence[Any] | Values") -> None:
        if isinstance(values, Values):
            if values._packed:
                self._pack()
                self._packed += values._packed
            values = values._loose
        self._loose += values
        if len(self._loose) >= _PACK_AT:
            self._pack()

    def series(self) -> pl.Series:
        self._pack()
        return pl.concat(self._packed)

    def _pack(self) -> None:
        self._packed.append(pl.Series(self._loose, dtype=self._dtype))
        self._loose = []


@dataclass
class Texts:
    """None is no match. An empty element is the empty text."""

    count: int
    lines: Sequence[int | None] | Values
    columns: dict[str, Sequence[str | None] | Values]
    notes: list[str] = field(default_factory=list)
