"""Which documents speak for which days; polling, loading and exporting, as plain functions.

    record = Record(project, "rba")        the feed's archive, as its mapping reads it
    outcome = refresh(record)              poll and fill gaps: only the archive changes
    work = outstanding(record)             what the tables and exports now lack, or None
    run = Run(project, work)               run.collect(), run.judge(), run.load(), run.export(name)

Nothing here remembers what a run did. Work is the difference between the archive and the ledger that each
table keeps with its rows, so a killed or lost run leaves its work outstanding. Importing this package
loads neither Dagster nor Polars.
"""

from feed_assets.pipeline.collect.collecting import Collected, ingest, live_failures, poll
from feed_assets.pipeline.deliver.dependencies import exports_of, feeds_read, unattended
from feed_assets.pipeline.deliver.exporting import Exported
from feed_assets.pipeline.deliver.loading import Loaded, correction, counted
from feed_assets.pipeline.outcome import Outcome
from feed_assets.pipeline.record import Archived, Record, first_partition
from feed_assets.pipeline.record.days import Day, days_between, spell_days
from feed_assets.pipeline.running import Run
from feed_assets.pipeline.watch.watching import Freshness, count_jump, freshness, missing, owed, series, value_jumps
from feed_assets.pipeline.work import Work, outstanding, refresh

__all__ = [
    "Archived",
    "Collected",
    "Day",
    "Exported",
    "Freshness",
    "Loaded",
    "Outcome",
    "Record",
    "Run",
    "Work",
    "correction",
    "count_jump",
    "counted",
    "days_between",
    "exports_of",
    "feeds_read",
    "first_partition",
    "freshness",
    "ingest",
    "live_failures",
    "missing",
    "outstanding",
    "owed",
    "poll",
    "refresh",
    "series",
    "spell_days",
    "unattended",
    "value_jumps",
]
