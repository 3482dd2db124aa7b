"""A real `feed-assets dev`, and its GraphQL API."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx

from feed_assets_tests.orchestration.deployment import until

LAUNCH = """mutation($params: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $params) {
    ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def process_group(command, **options):
    """A process, with none of its children left afterwards."""
    with subprocess.Popen(command, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


class Dev:
    def __init__(self, process, port):
        self.process, self.url = process, f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        answer = httpx.post(f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=60).json()
        assert "errors" not in answer, answer
        return next(iter(answer["data"].values()))

    def backfill(self, assets, first, last):
        """What the UI's button sends. Returns the backfill's id."""
        chosen = [
            {"assetKey": {"path": asset.split("/")}, "partitions": {"range": {"start": first, "end": last}}}
            for asset in assets
        ]
        answer = self.ask(LAUNCH, params={"partitionsByAssets": chosen})
        assert "backfillId" in answer, answer
        return answer["backfillId"]

    def end_of(self, backfill, seconds=120):
        query = (
            "query($id: String!) { partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status } } }"
        )
        return until(lambda: (status := self.ask(query, id=backfill)["status"]) != "REQUESTED" and status, seconds)


@contextmanager
def dev(file, **environment):
    port = free_port()
    command = [sys.executable, "-m", "feed_assets", "--config", str(file), "dev", "--port", str(port)]
    with process_group(command, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        server = Dev(process, port)
        assert server.url in process.stdout.readline()
        yield server
