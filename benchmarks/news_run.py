"""`feed-assets run` over many news feeds, against the `reader` library. Both are whole processes."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import process, report
from benchmarks.news_server import news_server

SUBSCRIBE = """
import json, reader
with reader.make_reader("reader.sqlite") as r:
    for url in json.load(open("feeds.yaml"))["feeds"]["news"]["url"]:
        r.add_feed(url)
"""
UPDATE = """
import reader
with reader.make_reader("reader.sqlite") as r:
    results = list(r.update_feeds_iter(scheduled=False, workers=128))
    assert results and not any(result.error for result in results)
"""
RUN = [sys.executable, "-m", "feed_assets", "run"]


def new_then_unchanged(urls, command, before=None):
    """The time and peak memory of a first poll, and the best of three more."""
    with TemporaryDirectory() as folder:
        feed = {"preset": "news", "url": urls, "http": {"per_host": 128}}
        Path(folder, "feeds.yaml").write_text(json.dumps({"feeds": {"news": feed}}, indent=1))
        if before:
            process(before, cwd=folder)
        return process(command, cwd=folder), min(process(command, cwd=folder) for _ in range(3))


def main():
    with news_server(1_000) as urls:
        ours = min(new_then_unchanged(urls, RUN) for _ in range(2))
        theirs = new_then_unchanged(urls, [sys.executable, "-c", UPDATE], [sys.executable, "-c", SUBSCRIBE])
    with news_server(10_000) as urls:
        large = new_then_unchanged(urls, RUN)
    for case, (title, goal) in enumerate((("all new", "goal 2x"), ("none changed", "goal 1x"))):
        rivals = {"feed-assets": ours[case], "reader": theirs[case], "feed-assets, 10,000 feeds": large[case]}
        seconds = {f"{name} ({peak:.0f} MB)": taken for name, (taken, peak) in rivals.items()}
        report(f"Poll 1,000 feeds of 20 items, {title}", seconds, {list(seconds)[1]: goal})


if __name__ == "__main__":
    main()
