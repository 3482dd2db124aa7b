"""Run the assets in this process, for the CLI."""

import sqlite3
import uuid
from contextlib import suppress

import dagster as dg
from sqlalchemy.exc import DatabaseError

from feed_assets.config import Project
from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.orchestration.assets import group_assets, request
from feed_assets.orchestration.graph import groups
from feed_assets.orchestration.instance import alive, dagster_home, fail_dead_runs
from feed_assets.orchestration.internals import open_instance
from feed_assets.orchestration.step import Progress
from feed_assets.pipeline import Outcome, Work

# Dagster would otherwise start two processes for each step, to copy what it prints.
_NO_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


def materialize(project: Project, work: Work, progress: Progress = lambda message: None) -> Outcome:
    """Do the work as one run on the project's instance. A failed run returns its Outcome too."""
    [(group, chain)] = [
        (group, chain)
        for group in groups(project)
        for chain in group
        if chain.feed == work.feed and (work.feed or work.exports[0] in chain.exports)
    ]
    outcomes: list[Outcome] = []
    wanted, run_id = request(group, chain, work), str(uuid.uuid4())
    job = dg.Definitions(
        assets=[group_assets(group, progress=progress, outcomes=outcomes)],
        jobs=[dg.define_asset_job(chain.name, wanted.asset_selection)],
    ).resolve_job_def(chain.name)
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    home = dagster_home(project)
    try:
        with open_instance(home, compute_logs=_NO_CAPTURE) as instance, alive(instance, run_id):
            fail_dead_runs(instance)
            with suppress(dg.Failure):
                job.execute_in_process({**wanted.run_config, **quiet}, instance, run_id=run_id, tags=wanted.tags)
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except dg.DagsterInvalidConfigError as error:
        raise ConfigError(f"{home / 'dagster.yaml'}: {str(error).partition(' Expected:')[0]}") from None
    except (DatabaseError, sqlite3.DatabaseError) as error:
        raise FeedAssetsError(f"Cannot record the run in {home}: {getattr(error, 'orig', error)}") from None
    return outcomes[0]
