"""`${ENV}` references. Models keep them as written; they are expanded only at the point of use."""

import os
import re

from feed_assets.errors import ConfigError, keep_secret

REFERENCE = re.compile(r"\$\{(\w+)\}")


def expand(text: str) -> str:
    """Fill in each `${NAME}`, and keep its value out of every later message."""

    def value_of(reference: re.Match[str]) -> str:
        if reference[1] not in os.environ:
            raise ConfigError(f"feeds.yaml uses {reference[0]}, but that environment variable is not set.")
        keep_secret(os.environ[reference[1]], reference[0])
        return os.environ[reference[1]]

    return REFERENCE.sub(value_of, text)
