"""Read the news corpus, beside three feed parsers."""

import warnings
from contextlib import suppress

import fastfeedparser
import feedparser
import feedparser_rs

from benchmarks.harness import corpus, race, report
from feed_assets import FeedAssetsError, read_rows


def readable(document):
    try:
        read_rows([document], preset="news")
    except FeedAssetsError:
        return False
    return True


def each(parse, documents):
    def work():
        for document in documents:
            with suppress(ValueError):  # a rival's refusal
                parse(document)

    return work


def main():
    warnings.simplefilter("ignore")
    files = [file for file in sorted((corpus() / "news").glob("*__*")) if file.suffix != ".opml"]
    documents = list(filter(readable, (file.read_bytes() for file in files))) * 3
    rivals = {
        "read_rows": lambda: read_rows(documents, preset="news"),
        "fastfeedparser": each(fastfeedparser.parse, documents),
        "feedparser-rs": each(feedparser_rs.parse, documents),
    }
    seconds = race(rivals, rounds=2, sustain=3) | race({"feedparser": each(feedparser.parse, documents)}, rounds=1)
    report(
        f"Read {len(documents)} news feeds, {sum(map(len, documents)) / 1e6:.0f} MB",
        seconds,
        {"feedparser": "goal: 20x", "fastfeedparser": "goal: above 1x"},
    )


if __name__ == "__main__":
    main()
