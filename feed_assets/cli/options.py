"""Arguments that several commands share."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from feed_assets.config import Project

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def project() -> "Project":
    from feed_assets.config import load_project

    return load_project(click.get_current_context().obj)


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date. Write it as year-month-day, as in 2026-03-20.") from None
