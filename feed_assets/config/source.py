"""Where a feed's documents come from."""

from datetime import date
from typing import Any

from pydantic import Field, model_validator

from feed_assets.config.fields import Model


class Http(Model):
    """How requests are made."""

    headers: dict[str, str] = Field({}, description="Request headers. `User-Agent` replaces ours.")
    timeout: float = Field(30, gt=0, description="Seconds to wait for the server.")
    per_host: int = Field(4, ge=1, description="Requests at once to one host.")


class History(Model):
    """A source of past dates. A bare string is its `url`."""

    url: str = Field(description="An address, with `{date:%d/%m/%Y}` or `{year}` where needed.")
    first: date | None = Field(None, alias="from", description="The first day that it holds.")
    last: date | None = Field(None, alias="to", description="The last day that it holds.")
    days: int | None = Field(None, ge=1, description="It holds only this many days before today.")

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value
