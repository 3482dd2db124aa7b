"""Assemble a project's definitions. They bring no resource, executor or IO manager that could clash."""

from pathlib import Path
from typing import Any

import dagster as dg

from feed_assets.config import Project, load_project
from feed_assets.orchestration.assets import group_assets, request
from feed_assets.orchestration.graph import Chain, groups
from feed_assets.orchestration.sensors import sensors
from feed_assets.orchestration.webhook import notifier
from feed_assets.pipeline import Work


def build_definitions(config_file: str | Path = "feeds.yaml") -> dg.Definitions:
    """The assets, checks, jobs, sensors and schedules of a feeds.yaml."""
    return project_definitions(load_project(config_file))


def project_definitions(project: Project, distributed: bool = False) -> dg.Definitions:
    assets, jobs, watchers, schedules = [], [], [], []
    for group in groups(project):
        assets.append(group_assets(group, distributed))
        for chain in group:
            jobs.append(job := dg.define_asset_job(chain.name, chain.keys))
            watchers += sensors(group, chain, job) if chain.feed else []
            watchers += [notifier(chain, project.webhook)] if project.webhook else []
            schedules += _schedules(chain, job)
    return dg.Definitions(assets=assets, jobs=jobs, sensors=watchers, schedules=schedules)


def _schedules(chain: Chain, job: Any) -> list[dg.ScheduleDefinition]:
    if chain.feed or not (export := chain.project.export(chain.exports[0])).schedule:
        return []

    @dg.schedule(
        name=f"schedule_{chain.name}",
        job=job,
        cron_schedule=str(export.schedule),
        execution_timezone=export.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """`$date` is the day that was scheduled, even if the run starts after midnight."""
        day = context.scheduled_execution_time.date()
        return request([chain], chain, Work(None, "export", [day], chain.exports))

    return [schedule]
