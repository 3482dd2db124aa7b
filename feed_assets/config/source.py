"""Where a feed's documents come from."""

import re
from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from feed_assets.config.env import REFERENCE
from feed_assets.config.fields import Model, invalid
from feed_assets.errors import keep_secret

_NEEDS = {
    "basic": ["username"],
    "digest": ["username", "password"],
    "bearer": ["token"],
    "certificate": ["certificate"],
}


def _hide(value: str | None) -> None:
    if value and not REFERENCE.search(value):
        keep_secret(value)


class Auth(Model):
    """How to sign in. It goes only to hosts written in feeds.yaml."""

    type: Literal["basic", "digest", "bearer", "certificate"] = Field(description="The kind of sign-in.")
    username: str | None = Field(None, description="For `basic` and `digest`.")
    password: str | None = Field(None, repr=False, description="For `basic` and `digest`. Use `${ENV}`.")
    token: str | None = Field(None, repr=False, description="For `bearer`. Use `${ENV}`.")
    certificate: str | None = Field(None, description="A client certificate's PEM file, with any `type`.")
    key: str | None = Field(None, description="Its private key's PEM file, if that is a separate file.")
    key_password: str | None = Field(None, repr=False, description="The private key's passphrase.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for secret in (self.password, self.token, self.key_password):
            _hide(secret)
        for name in _NEEDS[self.type]:
            if getattr(self, name) is None:
                raise invalid(f"{self.type} auth needs a {name}.")
        return self


class Http(Model):
    """How requests are made."""

    headers: dict[str, str] = Field(
        {}, repr=False, description="Request headers, for hosts in feeds.yaml. `User-Agent` replaces ours."
    )
    auth: Auth | None = Field(None, description="How to sign in.")
    method: Literal["GET", "POST"] = Field("GET", description="The request's method.")
    body: str | None = Field(None, repr=False, description="What a POST sends, as UTF-8.")
    timeout: float = Field(30, gt=0, description="Seconds to wait for a silent or dripping server.")
    per_host: int = Field(4, ge=1, description="Requests at once to one host.")
    conditional: bool = Field(True, description="`false` always downloads, if a server's 304 is not true.")

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("method"), str):
            return value | {"method": value["method"].upper()}
        return value

    @model_validator(mode="after")
    def _sendable(self) -> Self:
        for name, value in self.headers.items():
            if re.search("auth|cookie|key|password|secret|token", name, re.IGNORECASE):
                _hide(value)
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
                raise invalid(f"{name!r} cannot name a header.", "headers", name)
        if self.body is not None and self.method != "POST":
            raise invalid("A body needs method: POST.", "body")
        return self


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
