"""The commands that start a project."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from feed_assets.cli.looking import show_query
from feed_assets.cli.terminal import format_option, show, show_rows
from feed_assets.errors import ConfigError, FeedAssetsError

_DEMO = Path(__file__).with_name("demo")
_FOLDER = click.Path(file_okay=False, path_type=Path)
_RATES = """\
feeds:
  {preset}:
    preset: {preset}
    table: exchange_rate
exports:
  rates:
    query: select * from exchange_rate where rate_date = $date order by {order}
    file: data/exports/rates-{{date}}.xml
"""
_NEWS = """\
feeds:
  news:
    preset: news
    url:
      - https://example.com/feed.xml  # replace this with your feeds
"""


@click.command()
@click.argument("folder", type=_FOLDER, default="data/demo", metavar="[DIR]")
def demo(folder: Path) -> None:
    """Run a sample project in DIR (data/demo), with no network."""
    from feed_assets.cli.runner import Runner
    from feed_assets.config import load_project

    config = folder / "feeds.yaml"
    with _writing(folder):
        is_demo = config.exists() and config.read_bytes() == (_DEMO / "feeds.yaml").read_bytes()
        if not is_demo and folder.exists() and any(folder.iterdir()):
            raise ConfigError(
                f"{folder} holds other files, and sample data never enters a real project. Name a new folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_DEMO / "feeds.yaml", config)
        shutil.copytree(_DEMO / "samples", folder / "samples", copy_function=shutil.copyfile, dirs_exist_ok=True)
    os.environ.pop("DAGSTER_HOME", None)  # nor a real project's run history

    project = load_project(config)
    show(f"A project of sample documents, with invented values, is in {folder}.\n")
    with Runner(project) as runner:
        runner.update([], warn_if_stale=False)
    for query in (
        "select * from exchange_rate order by rate_date desc, target_currency_code limit 5",
        "select published, title, link from sample_news order by published desc",
    ):
        show(f"\n> {query}")
        show_query(project, "warehouse", query)
    files = sorted((folder / "data/exports").glob("*.xml"))
    show("\n" + "\n".join(map(str, files)) + f"\n\n> {files[-1]}\n{files[-1].read_text('utf-8')}")
    show(f"Next:\n  feed-assets --config {shlex.quote(str(config))} dev    # see these assets in the Dagster UI")
    show("  feed-assets init my-feeds    # start a project of your own")


@click.command()
@click.argument("folder", type=_FOLDER, default=".", metavar="[DIR]")
@click.option("--preset", default="rba", metavar="NAME", help="The first feed's preset: rba unless given.")
def init(folder: Path, preset: str) -> None:
    """Start a project, and list the next steps."""
    from feed_assets.config import Feed, validate

    preset = preset.lower()
    feed = validate(Feed, {"preset": preset})
    config = folder / "feeds.yaml"
    if config.exists():
        raise ConfigError(f"{config} exists already. Add a feed to it, or name another folder.")
    order = ", ".join(name for name in feed.key if name != feed.date)
    files = {
        "feeds.schema.json": _schema(),
        "workspace.yaml": "load_from:\n  - python_module: feed_assets.definitions\n",
        "dagster.yaml": "telemetry:\n  enabled: false\nnux:\n  enabled: false\n",
        ".gitignore": "/data/\n",
        "feeds.yaml": "# yaml-language-server: $schema=feeds.schema.json\n"
        + (_NEWS if feed.reader == "news" else _RATES.format(preset=preset, order=order)),
    }
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        absent = [name for name in files if not (folder / name).exists()]
        for name in absent:
            (folder / name).write_text(files[name], "utf-8")

    steps = {f"cd {shlex.quote(str(folder))}": ""} if folder != Path() else {}
    steps |= {"edit feeds.yaml": "list your feeds"} if feed.reader == "news" else {}
    steps[f"feed-assets preview {preset}"] = "see the rows, and write nothing"
    steps["feed-assets run"] = "load the latest document"
    steps |= {f"feed-assets backfill {preset} --from DATE --to DATE": "load past days"} if feed.history else {}
    steps["feed-assets dev"] = "open the UI, and keep the table current"
    width = max(map(len, steps))
    show(f"Wrote {', '.join(absent)}. Next:")
    for step, purpose in steps.items():
        show(f"  {step:<{width}}  # {purpose}" if purpose else f"  {step}")


@click.command()
@format_option
def presets(form: str) -> None:
    """List the presets."""
    from feed_assets.config import Feed, validate
    from feed_assets.config.presets import preset_names

    feeds = {name: validate(Feed, {"preset": name}) for name in preset_names()}
    rows = [(name, feed.first_day if feed.history else None, feed.description) for name, feed in feeds.items()]
    show_rows(["preset", "history_from", "description"], rows, form)


@click.command()
def schema() -> None:
    """Print the JSON Schema of feeds.yaml, for editors."""
    click.echo(_schema(), nl=False)


def _schema() -> str:
    from feed_assets.config import Project

    return json.dumps(Project.model_json_schema(), indent=1) + "\n"


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FeedAssetsError(f"Cannot write to {folder}: {error.strerror or error}.") from None
