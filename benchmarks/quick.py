"""The commands that only look, against importing Dagster and Polars."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import process, race, report
from feed_assets_tests.publisher import Publisher
from feed_assets_tests.samples import rba
from feed_assets_tests.site import Site

IMPORTS = "import dagster, polars"
COMMANDS = (["--help"], ["status"], ["sql", "from exchange_rate"], ["preview", "rba", "saved.xml"], ["preview", "rba"])


def main():
    with Publisher() as publisher, TemporaryDirectory() as folder:
        site = Site(Path(folder)).rates(publisher.serve("/live", rba("2024-03-04")))
        site.write("saved.xml", rba("2024-03-04"))
        site.process("run")
        commands = {IMPORTS: ["-c", IMPORTS]} | {" ".join(words): ["-m", "feed_assets", *words] for words in COMMANDS}
        rivals = {name: partial(process, [sys.executable, *words], cwd=folder) for name, words in commands.items()}
        report("Quick commands", race(rivals, 7), dict.fromkeys(list(commands)[1:], "goal under 0.5x"))


if __name__ == "__main__":
    main()
