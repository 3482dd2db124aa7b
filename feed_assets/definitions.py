"""What workspace.yaml loads: the project in $FEED_ASSETS_CONFIG, else in ./feeds.yaml."""

import os

import dagster as dg

from feed_assets.orchestration import build_definitions
from feed_assets.orchestration.cluster import BROKER, cluster_definitions

_config_file = os.environ.get("FEED_ASSETS_CONFIG") or "feeds.yaml"

if os.environ.get(BROKER):
    defs = cluster_definitions(_config_file)
else:
    defs = dg.Definitions.merge(build_definitions(_config_file), dg.Definitions(executor=dg.in_process_executor))
