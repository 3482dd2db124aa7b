"""Do some Work, step by step."""

from datetime import date
from functools import cached_property

from feed_assets.config import Project
from feed_assets.destinations import Connect
from feed_assets.errors import FeedAssetsError
from feed_assets.pipeline.collect.collecting import read_history
from feed_assets.pipeline.collect.overruled import overruled
from feed_assets.pipeline.deliver.exporting import Exported, by_cause, feedless_index, keep_due, write_export
from feed_assets.pipeline.deliver.loading import Loaded, behind, left_over, load
from feed_assets.pipeline.outcome import Outcome
from feed_assets.pipeline.record import Record, now
from feed_assets.pipeline.record.days import Day, name_of, spell_days
from feed_assets.pipeline.watch.watching import count_jump, unmatched_columns
from feed_assets.pipeline.work import Work, outstanding, refresh


class Run:
    """The steps of some Work, one for each asset. Any may be left out, and none raises: see `outcome`."""

    def __init__(self, project: Project, work: Work, connect: Connect | None = None) -> None:
        self.project, self.work, self.days, self.outcome = project, work, list(work.days), Outcome()
        self._connect = connect
        self._history_failures: list[str] = []
        self._polled = False

    @cached_property
    def record(self) -> Record:
        assert self.work.feed
        return Record(self.project, self.work.feed)

    def collect(self, polls: bool) -> None:
        """Archive what the days need. A poll adds the days that it finds to `days`."""
        if polls:
            self.outcome, self._polled = refresh(self.record), True
        with self.outcome.catching():
            if polls:
                found = outstanding(self.record, self.outcome.new)
                self.days = sorted({*self.days, *(found.days if found else ())}, key=str)
            if self.work.kind == "backfill":
                asked = [day for day in self.work.days if day]
                before = self.record.sync().current("history") if self.work.refetch else []
                known = {receipt["id"] for receipt in before}
                self._history_failures = read_history(self.record, asked, self.work.refetch)
                if self.work.refetch:
                    self.outcome.errors += self._history_failures[:3]
                    new = (receipt for receipt in self.record.current("history") if receipt["id"] not in known)
                    self.outcome.warnings += overruled(self.record, {each["id"]: each["source"] for each in new})

    def judge(self) -> dict[date | None, Day]:
        """Each day's status. A missing day fails the run, but only once the other steps are done."""
        outcome = self.outcome
        if outcome.days:
            return outcome.days
        with outcome.catching():
            outcome.days = self.record.sync().days(self.days)
        states = outcome.days.items()
        outcome.warnings += [
            f"{day or self.record.name}: {jump}" for day, state in states if (jump := count_jump(self.record, state))
        ]
        outcome.warnings += unmatched_columns(self.record)
        if rejects := sum(state.rejects for _, state in states):
            outcome.warnings.append(f"{rejects} bad rows are in {self.record.feed.table}_rejects.")
        if absent := [day for day, state in states if state.status == "missing"]:
            reasons = [outcome.days[day].reason for day in absent if outcome.days[day].bad][:3]
            if unexplained := [day for day in absent if day and not outcome.days[day].bad]:
                cause = "the archive lacks it, and there is no history"
                if self.record.feed.history:
                    asked = self.work.kind == "backfill"
                    cause = "no document can be had" if asked else "the archive lacks it. A backfill reads history"
                reasons += [
                    f"Feed {self.record.name} is missing {spell_days(unexplained)}: {cause}.",
                    *self._history_failures[:3],
                ]
            outcome.errors += reasons or [outcome.days[absent[0]].reason]
        return outcome.days

    def load(self) -> list[Loaded]:
        """Load every destination, even if one fails, and compare the counts."""
        self.judge()
        first, today = self.work.days[0], self.record.feed.day_of(now())
        only_latest = self._polled and len(self.work.days) == 1 and (first or today) >= today
        rewrite = self.work.kind == "backfill" and not only_latest
        for name in self.record.feed.to:
            complete = False
            try:
                loaded = load(
                    self.record,
                    name,
                    self.days,
                    rewrite=rewrite,
                    rebuild=self.work.kind == "rebuild",
                    connect=self._connect,
                )
                complete = self.work.kind != "backfill" or not behind(self.record, name)
                if loaded.truncated > 1:
                    self.outcome.warnings.append(
                        f"`write: truncate` replaced the {loaded.truncated:,} days that the table held in {name}. "
                        "The archive keeps them: put `write` back as it was, and `run` loads them again."
                    )
                if loaded.anew and (kept := left_over(self.record, name)):
                    self.outcome.warnings.append(self._of_kept_rows(name, kept))
            except FeedAssetsError as error:
                loaded = Loaded(name, error=str(error))
            self.outcome.loaded.append(loaded)
            failure = loaded.error or next(iter(loaded.unreadable.values()), None)
            self.record.index.attempted(f"load {name}", failure, complete)
            self.outcome.errors += filter(None, [loaded.error, *loaded.unreadable.values()])
            self.outcome.errors += [*loaded.miscounts.values()][:1]
        return self.outcome.loaded

    def export(self, name: str) -> Exported:
        """Write an export's files for the days that its tables hold, unless this run failed to load them."""
        export = self.project.export(name)
        exported = self.outcome.exported[name] = Exported()
        forced = () if self.work.kind in ("update", "follow") else self.work.days
        if not any(loaded.error for loaded in self.outcome.loaded if loaded.destination == export.source):
            try:
                exported = self.outcome.exported[name] = write_export(self.project, name, self.days, forced)
            except FeedAssetsError as error:
                exported.errors = dict.fromkeys(self.days if export.daily else [None], str(error))
        index = self.record.index if self.work.feed else feedless_index(self.project)
        # An export that reads no feed owes no earlier day.
        done = map(name_of, exported.files) if self.work.feed else index.unwritten(name)
        index.attempted_files(name, done, {name_of(day): error for day, error in exported.errors.items()})
        # A file that was sent before, and fails its xsd now, would fail every later run too.
        asked = {day if export.daily else None for day in forced} - exported.unfit
        if self.work.feed and (failed := asked & exported.errors.keys()):
            with self.outcome.catching():
                keep_due(self.record, name, failed)
        self.outcome.errors += [*by_cause(name, exported.errors), *exported.miscounts.values()]
        self.outcome.warnings += list(dict.fromkeys(exported.waiting.values()))[:3]
        if export.declaration and export.root is None and not export.ends_in_for_xml:
            self.outcome.warnings += [
                f"Export {name}: {file.files[0]} has {file.rows} rows and no root, so it is not well-formed."
                for file in exported.files.values()
                if file.rows != 1 and export.rows_per_file != 1
            ][:1]
        return exported

    def _of_kept_rows(self, destination: str, kept: str) -> str:
        feed = self.record.feed
        why = "They came from elsewhere, or from documents that are absent, bad or skipped."
        if feed.where and self.work.kind != "rebuild":
            why = f"`feed-assets rebuild {self.record.name}` takes out those that `where` leaves out."
        return f"{feed.table} in {destination} keeps {kept}, which the archive does not give. {why}"
