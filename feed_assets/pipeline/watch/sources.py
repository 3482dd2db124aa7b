"""How each live source fares: which fail, and which have gone quiet."""

from typing import NamedTuple

from feed_assets.pipeline.collect.collecting import live_failures
from feed_assets.pipeline.record import Record, now

_CHANGED = "select source, max(received) from changes join receipts on id = receipt where rows group by source"
_NEWEST = "select source, max(newest_item) from receipts group by source"
# The plus lets SQLite use the index of entries, whose column has no type.
_ROWS = """
    select source, (select sum(rows) from entries where receipt = +id)
    from (select source, id, max(received) from receipts where via = 'poll' and error is null group by source)"""


class SourceState(NamedTuple):
    source: str
    last_change: str | None  # when it last had something new
    failing_since: str | None
    error: str | None
    rows: int | None  # in its last good document
    newest_item: str | None  # the latest date of any news item that it gave


def failing(record: Record) -> dict[str, tuple[str, str]]:
    """Since when, and why, each source fails."""
    since = {receipt["source"]: receipt["received"] for receipt in record.current("poll")}
    since |= dict(map(tuple, record.index.run("select source, since from failing")))
    return {source: (since.get(source) or now().isoformat(), why) for source, why in live_failures(record).items()}


def source_states(record: Record) -> list[SourceState]:
    """Those that fail come first, then those with nothing in them, then the longest quiet."""
    current = {receipt["source"]: receipt["received"] for receipt in record.current("poll")}
    changed, rows, newest = (dict(map(tuple, record.index.run(query))) for query in (_CHANGED, _ROWS, _NEWEST))
    failures, states = failing(record), []
    for source in current | failures:
        since, why = failures.get(source, (None, None))
        last_change = (changed if record.feed.write == "merge" else current).get(source)
        states.append(
            SourceState(source, _second(last_change), _second(since), why, rows.get(source), newest.get(source))
        )
    return sorted(states, key=_worst_first)


def _worst_first(state: SourceState) -> tuple[str, bool, str, str]:
    quiet_since = min(state.last_change or "", state.newest_item or "never")
    return state.failing_since or "never", bool(state.rows), quiet_since, state.source


def _second(moment: str | None) -> str | None:
    return moment and f"{moment[:19]}Z"
