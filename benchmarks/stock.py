"""The rival: four assets that do nothing, on Dagster's default storage and executor."""

import os
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg

from benchmarks.harness import process

warnings.simplefilter("ignore", dg.BetaWarning)
NAMES = ["raw_xml", "parsed_rows", "staging_table", "export"]


def idle_asset(name, deps):
    days = dg.DailyPartitionsDefinition("1999-01-04")

    @dg.asset(name=name, deps=deps, partitions_def=days, backfill_policy=dg.BackfillPolicy.single_run())
    def asset() -> None:
        pass

    return asset


defs = dg.Definitions([idle_asset(name, NAMES[:place][-1:]) for place, name in enumerate(NAMES)])


def seconds(*partitions):
    """The time of `dagster asset materialize` with these options, on an instance that already exists."""
    with TemporaryDirectory() as home:
        Path(home, "dagster.yaml").write_text("telemetry: {enabled: false}")
        dg.DagsterInstance.from_config(home).dispose()
        command = [sys.executable, "-m", "dagster", "asset", "materialize", "-m", __name__, "--select", "*"]
        return process([*command, *partitions], env=os.environ | {"DAGSTER_HOME": home})[0]
