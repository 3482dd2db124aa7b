"""Map a feed's documents without archiving them."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from feed_assets import sources
from feed_assets.config import Project
from feed_assets.mapping import Document, Mapper
from feed_assets.pipeline.addresses import fill
from feed_assets.pipeline.outcome import Outcome
from feed_assets.pipeline.record import now


def preview_rows(project: Project, name: str, files: Sequence[Path]) -> tuple[pl.DataFrame, Outcome]:
    """Every row of the files, or with none of the live documents; and what was wrong."""
    feed, outcome, documents = project.feed(name), Outcome(), []
    for file in files:
        for source, content in sources.read_file(file, feed.max_size):
            with content:
                documents.append(Document(source, content.read(), now()))
    if not files:
        addresses = [fill(address, feed.day_of(now())) for address in sources.addresses(feed, project.folder)]
        for answer in sources.fetch(addresses, feed, project.folder, {}):
            outcome.errors += [answer.error] if answer.error else []
            for source, content in answer.documents:
                with content:
                    documents.append(Document(source, content.read(), now(), answer.base_url, answer.content_type))
        documents.sort(key=lambda document: document.source)
    rows = Mapper(feed, project.folder).read(documents)
    outcome.errors += rows.errors.values()
    outcome.warnings += [note for notes in rows.notes.values() for note in notes]
    of_bad_rows = outcome.errors if feed.on_bad_row == "fail" else outcome.warnings
    of_bad_rows += [bad.message(documents[bad.document].source) for bad in rows.bad_rows]
    return rows.frame.select(*feed.stored_columns), outcome
