"""The base model, and the kinds of value that several parts of feeds.yaml share."""

import re
from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    WithJsonSchema,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError

T = TypeVar("T")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no known word is close."""
    spellings = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), spellings, n=1)
    return f" Did you mean {spellings[close[0]]}?" if close else ""


def invalid(message: str, *at: str | int) -> PydanticCustomError:
    """An error for a validator to raise about the key `at`, below the value that it checks."""
    return PydanticCustomError("invalid", "{message}", {"message": message, "at": at})


class Model(BaseModel):
    """A part of feeds.yaml. Each field's description reaches the JSON Schema and the reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class _ListOrItem:
    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        schema = handler(core)
        return {"anyOf": [schema, schema["items"]]}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


OneOrMany = Annotated[list[T], BeforeValidator(_listed), _ListOrItem()]


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones()) or " Use a name such as Australia/Sydney."
        raise invalid(f"{name!r} is not a time zone.{hint}") from None
    return name


TimeZone = Annotated[str, AfterValidator(_zone)]

_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


def _duration(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value
    text = re.sub(r"^(\d+):(\d\d)$", r"\1h\2m", str(value).lower().replace(" ", ""))
    if not re.fullmatch(r"-?(\d+[dhms])+", text):
        raise invalid(f"{value!r} is not a length of time. Write it with units, as in 18h, 17h30m or 8d.")
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+)([dhms])", text))
    return timedelta(seconds=-seconds if text.startswith("-") else seconds)


Duration = Annotated[timedelta, BeforeValidator(_duration), WithJsonSchema({"type": "string"})]


def _fraction(value: Any) -> Any:
    return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else value


Fraction = Annotated[float, BeforeValidator(_fraction), WithJsonSchema({"type": ["number", "string"]})]


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]*", name):
        raise invalid(f"{name!r} cannot name an asset or a folder. Use letters, digits, _ and -.")
    return name


Name = Annotated[str, AfterValidator(_name)]
