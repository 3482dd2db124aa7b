"""The Dagster instance that a project records to, and the runs that died in it."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
from filelock import FileLock, Timeout

from feed_assets.config import Project
from feed_assets.errors import FeedAssetsError
from feed_assets.orchestration.internals import open_instance

SETTINGS = Path(__file__).with_name("dagster.yaml")


def dagster_home(project: Project) -> Path:
    """DAGSTER_HOME, else data/dagster. Unless it holds an instance already, it gets our settings."""
    home = Path(os.environ.get("DAGSTER_HOME") or project.data / "dagster").expanduser().absolute()
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".lock"):
            if not any((home / name).exists() for name in ("dagster.yaml", "dagster.yml", "history")):
                _create(home)
    except OSError as error:
        raise FeedAssetsError(f"Cannot keep Dagster's history in {home}: {error.strerror}.") from None
    return home


def _create(home: Path) -> None:
    """The databases are made aside, since Dagster does not finish one whose creation was cut short."""
    with TemporaryDirectory(dir=home, prefix=".draft-") as folder:
        draft = Path(folder)
        shutil.copyfile(SETTINGS, draft / SETTINGS.name)
        open_instance(draft).dispose()
        for name in (SETTINGS.name, "history", "schedules"):
            (draft / name).replace(home / name)


@contextmanager
def alive(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Hold a lock for the run. The system frees it if this process dies, which `fail_dead_runs` sees."""
    marker = _markers(instance) / f"{run_id}.{uuid.uuid4().hex}.run"
    marker.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(marker.with_suffix(".lock")):
            marker.touch()
            try:
                yield
            finally:
                marker.unlink()
    finally:
        marker.with_suffix(".lock").unlink(missing_ok=True)


def fail_dead_runs(instance: dg.DagsterInstance) -> None:
    """Left alone, a killed run stays in progress for ever, and keeps its place in the run queue."""
    for marker in _markers(instance).glob("*.run"):
        with suppress(Timeout):
            with FileLock(marker.with_suffix(".lock"), blocking=False):
                run = instance.get_run_by_id(marker.name.partition(".")[0])
                if marker.exists() and run and not run.is_finished:
                    instance.report_run_failed(run, "The process of this run was killed.")
                marker.unlink(missing_ok=True)
            marker.with_suffix(".lock").unlink(missing_ok=True)


def _markers(instance: dg.DagsterInstance) -> Path:
    return Path(instance.storage_directory(), "feed_assets_running")
