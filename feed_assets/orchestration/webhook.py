"""Tell a webhook of each failure and each stale feed, once."""

import json
import re
from collections.abc import Iterator
from zlib import crc32

import dagster as dg
import httpx

from feed_assets.config import expand, load_project
from feed_assets.errors import ConfigError, FeedAssetsError, kind_of
from feed_assets.orchestration.assets import chain_tag
from feed_assets.orchestration.graph import Chain, check_key

_EVENTS = {"sources": "source_failed", "freshness": "stale"}
_ASIDES = re.compile(r"^Run \S+ failed\. | Likewise for .*")  # they change while the cause stays


def notifier(chain: Chain, url: str) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"notify_{chain.name}",
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Tells the webhook when a run fails, a source fails, or the data goes stale.",
    )
    def notify(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """The cursor holds the causes that were told. An event that ends is forgotten, so its return is news."""
        troubles = dict(_troubles(context.instance, chain))
        ended = {event for event, text in troubles.items() if not text}
        told = {cause for cause in json.loads(context.cursor or "[]") if cause.partition(" ")[0] not in ended}
        event = next((event for event, text in troubles.items() if _causes(event, text) - told), None)
        if event:  # one a tick, since a tick that fails loses its cursor
            subject = chain.feed or chain.exports[0]
            _post(url, {"event": event, "name": subject, "text": f"{subject}: {troubles[event]}"})
            told |= _causes(event, troubles[event])
        context.update_cursor(json.dumps(sorted(told)))
        return dg.SkipReason(f"Sent {event}." if event else "There is nothing new to tell.")

    return notify


def _causes(event: str, text: str | None) -> set[str]:
    """One for each kind of line, so that a trouble that stays does not hide a new one."""
    lines = _ASIDES.sub("", text or "").splitlines()
    kinds = (kind_of(line) + (line.partition(": ")[0] if event == "source_failed" else "") for line in lines if line)
    return {f"{event} {crc32(kind.encode())}" for kind in kinds}


def _troubles(instance: dg.DagsterInstance, chain: Chain) -> Iterator[tuple[str, str | None]]:
    """Each event whose state is known, with its message if something is wrong."""
    finished = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    for run in instance.get_runs(dg.RunsFilter(tags={chain_tag(chain): ""}, statuses=finished), limit=1):
        yield "run_failed", None if run.is_success else f"Run {run.run_id} failed. {_cause(instance, run, chain)}"
    for name, event in _EVENTS.items():
        latest = chain.feed and instance.get_latest_asset_check_evaluation_record(check_key(chain.feed, name))
        if latest and isinstance(result := latest.evaluation, dg.AssetCheckEvaluation):
            wrong = not result.passed and result.severity is dg.AssetCheckSeverity.ERROR
            yield event, result.description if wrong else None


def _cause(instance: dg.DagsterInstance, run: dg.DagsterRun, chain: Chain) -> str:
    try:
        load_project(chain.project.file)
    except ConfigError as error:  # a run that cannot load its definitions records no cause
        return str(error)
    kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    for entry in instance.all_logs(run.run_id, kinds):
        event = entry.get_dagster_event()
        failure = event.step_failure_data.user_failure_data if event.is_step_failure else None
        return (failure and failure.description) or event.message or ""
    return ""


def _post(url: str, body: dict[str, str]) -> None:
    """A webhook's URL is its password, so no message shows it."""
    try:
        response = httpx.post(expand(url), json=body, timeout=20)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise FeedAssetsError(f"The webhook cannot be reached ({type(error).__name__}).") from None
    if not response.is_success:
        raise FeedAssetsError(f"The webhook answered {response.status_code}.")
