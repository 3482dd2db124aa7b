"""Kills, races, analysts and full disks, with real processes."""

import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest

from feed_assets_tests.samples import ecb
from feed_assets_tests.site import Site

BACKFILL = ("backfill", "ecb", "--from", "2024-03-04", "--to", "2024-03-08")
HISTORY = ecb({f"2024-03-{day:02}": {"USD": f"1.{day}"} for day in range(4, 9)})
STEPS = tuple(f"feed_assets/{step}/" for step in ("archive", "storage", "destinations", "pipeline", "xml_export"))

# Children are forked from a process that has only imported the slow libraries.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["dagster", "dagster_duckdb", "feed_assets.orchestration", "feed_assets.cli", "sqlglot"])


def command(config, arguments, points=None, kill_at=None, largest_file=None):
    """Run a command, and die at a point: when a step's function first returns, or just before a rename."""
    from feed_assets.cli import main

    seen = set()

    def point():
        points.value += 1
        if points.value == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_call(frame, event, _):
        if event == "return" and frame.f_code not in seen:
            seen.add(frame.f_code)
            if frame.f_code.co_name != "<module>" and any(step in frame.f_code.co_filename for step in STEPS):
                point()

    if points is not None:
        sys.addaudithook(lambda event, paths: event == "os.rename" and "/data/" in str(paths[1]) and point())
        sys.setprofile(on_call)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    main(["--config", str(config), *arguments])


def start(site, arguments, **options):
    child = FORKS.Process(target=command, args=(site.config, arguments), kwargs=options)
    child.start()
    return child


def finish(child):
    child.join()
    return child.exitcode


@pytest.fixture
def loaded(site, publisher):
    """A project with one day loaded, whose publisher has since corrected it and added more."""
    url = publisher.serve("/live", ecb({"2024-03-04": {"USD": "1.0"}}))
    site.rates(url, "ecb", history=publisher.serve("/history", HISTORY)).cli("run")
    publisher.serve("/live", ecb({"2024-03-05": {"USD": "1.5"}, "2024-03-04": {"USD": "1.4"}}))
    return site


def copy(site, name):
    return Site(shutil.copytree(site.folder, site.folder.with_name(name)))


@pytest.mark.parametrize("arguments", [("run",), BACKFILL], ids=["run", "backfill"])
def test_a_kill_leaves_the_old_state_or_the_new(loaded, arguments):
    whole, total = copy(loaded, "whole"), FORKS.RawValue("i", 0)
    assert finish(start(whole, arguments, points=total)) == 0
    old, new = loaded.state(), whole.state()
    tables = []
    for kill_at in range(total.value // 5, total.value - 3, total.value // 12):
        site = copy(loaded, f"killed-{kill_at}")
        assert finish(start(site, arguments, points=FORKS.RawValue("i", 0), kill_at=kill_at)) == -signal.SIGKILL
        table, files = site.state()
        tables.append(table)
        assert table in (old[0], new[0])
        assert all(content in (old[1].get(name), new[1][name]) for name, content in files.items())
        site.cli(*arguments)
        assert site.state() == new
    assert old[0] in tables and new[0] in tables


def test_runs_at_once_end_as_they_would_one_after_the_other(loaded):
    commands = [("run",), BACKFILL, ("run",), BACKFILL]
    in_turn = copy(loaded, "in-turn")
    for arguments in commands[:2]:
        in_turn.cli(*arguments)
    shutil.rmtree(loaded.folder / "data/dagster")  # they race to create the instance too
    assert [finish(child) for child in [start(loaded, arguments) for arguments in commands]] == [0] * 4
    assert loaded.state() == in_turn.state()
    assert "nothing new" in loaded.cli("run").out


def test_a_full_disk_loses_nothing(loaded):
    old = loaded.state()
    for largest_file in (100, 5_000, 200_000):
        site = copy(loaded, f"full-{largest_file}")
        assert finish(start(site, ("run",), largest_file=largest_file)) == 1
        assert site.usd() in ({"2024-03-04": "1"}, {"2024-03-04": "1.4", "2024-03-05": "1.5"})
        assert old[1].keys() <= site.files("data/exports").keys()
        site.cli("run")
        assert site.usd() == {"2024-03-04": "1.4", "2024-03-05": "1.5"}
        assert len(site.files("data/exports")) == 2


def test_an_analyst_who_only_reads_does_not_stop_a_run(loaded):
    loaded.sql("create table notes as select 'mine' as note", read_only=False)
    script = "import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); input()"
    arguments = [sys.executable, "-c", script, loaded.folder / "data/warehouse.duckdb"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as analyst:
        analyst.stdout.readline()
        loaded.cli("run")
        analyst.communicate(b"\n")
    assert len(loaded.usd()) == 2
    assert loaded.sql("from notes") == [("mine",)]
