"""Tell a webhook of each failure and each stale feed, once."""

import json
from collections.abc import Iterator

import dagster as dg
import httpx

from feed_assets.config import expand
from feed_assets.errors import FeedAssetsError
from feed_assets.orchestration.assets import chain_tag
from feed_assets.orchestration.graph import Chain, check_key

_EVENTS = {"sources": "source_failed", "freshness": "stale"}


def notifier(chain: Chain, url: str) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"notify_{chain.name}",
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Tells the webhook when a run fails, a source fails, or the data goes stale.",
    )
    def notify(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """The cursor holds the troubles that were told. One that ends is forgotten, so its return is news."""
        told = set(json.loads(context.cursor or "[]"))
        troubles = dict(_troubles(context.instance, chain))
        untold = [event for event, text in troubles.items() if text and event not in told]
        if untold:  # one a tick, since a tick that fails loses its cursor
            subject = chain.feed or chain.exports[0]
            _post(url, {"event": untold[0], "name": subject, "text": f"{subject}: {troubles[untold[0]]}"})
        ended = {event for event, text in troubles.items() if not text}
        context.update_cursor(json.dumps(sorted(told - ended | set(untold[:1]))))
        return dg.SkipReason(f"Sent {untold[0]}." if untold else "There is nothing new to tell.")

    return notify


def _troubles(instance: dg.DagsterInstance, chain: Chain) -> Iterator[tuple[str, str | None]]:
    """Each event whose state is known, with its message if something is wrong."""
    finished = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    for run in instance.get_runs(dg.RunsFilter(tags={chain_tag(chain): ""}, statuses=finished), limit=1):
        yield "run_failed", None if run.is_success else f"Run {run.run_id} failed. {_cause(instance, run)}"
    for name, event in _EVENTS.items():
        latest = chain.feed and instance.get_latest_asset_check_evaluation_record(check_key(chain.feed, name))
        if latest and isinstance(result := latest.evaluation, dg.AssetCheckEvaluation):
            wrong = not result.passed and result.severity is dg.AssetCheckSeverity.ERROR
            yield event, result.description if wrong else None


def _cause(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str:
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
