"""A feed's recent values, as an image that Dagster's Markdown shows."""

from base64 import b64encode
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_ACROSS, _MOST = 4, 48
_WIDTH, _HEIGHT = 180, 70  # of one series, in pixels
_LINE_WIDTH, _LINE_HEIGHT = 160, 36


def sparklines(points: "pl.DataFrame") -> str:
    """A small line for each series, on its own scale, since rates differ by orders of magnitude."""
    points = points.filter(points["value"].is_finite()).sort("series", "day")
    days = sorted(set(points["day"]))
    if not days:
        return "There are no values to chart."
    drawn = list(points.group_by("series", maintain_order=True))[:_MOST]
    cells = []
    for number, ((name,), rows) in enumerate(drawn):
        values = rows["value"].to_list()
        low, span = min(values), max(values) - min(values)
        places = [
            f"{_LINE_WIDTH * days.index(day) // max(len(days) - 1, 1)},"
            f"{round(_LINE_HEIGHT * (1 - (value - low) / span if span else 0.5)) + 8}"
            for day, value in zip(rows["day"], values, strict=True)
        ]
        label = "".join(filter(str.isprintable, name))[:16]
        cells.append(
            f'<g transform="translate({number % _ACROSS * _WIDTH + 10} {number // _ACROSS * _HEIGHT + 18})">'
            f'<text>{escape(label)} {values[-1]:g}</text><path d="M{places[0]}L{" ".join(places)}"/></g>'
        )
    image = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_ACROSS * _WIDTH}" '
        f'height="{((len(cells) - 1) // _ACROSS + 1) * _HEIGHT}" style="background:#fff;font:12px sans-serif">'
        f"<style>path{{fill:none;stroke:#4f43dd;stroke-width:2;stroke-linecap:round}}</style>{''.join(cells)}</svg>"
    )
    return (
        f"{days[0]} to {days[-1]}\n\n![Recent values](data:image/svg+xml;base64,{b64encode(image.encode()).decode()})"
    )
