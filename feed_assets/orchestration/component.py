"""feeds.yaml as a component of a `dg` project."""

import dagster as dg
from pydantic import Field

from feed_assets.orchestration.project import build_definitions


class FeedsComponent(dg.Component, dg.Model, dg.Resolvable):
    """The assets, checks, sensors and schedules of a feeds.yaml."""

    config_file: str = Field("feeds.yaml", description="Its path, from the folder of this defs.yaml.")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.path / self.config_file)
