"""What workspace.yaml loads: the project in $FEED_ASSETS_CONFIG, else in ./feeds.yaml."""

import os

from feed_assets.config import load_project
from feed_assets.orchestration.executors import with_executor

defs = with_executor(load_project(os.environ.get("FEED_ASSETS_CONFIG") or "feeds.yaml"))
