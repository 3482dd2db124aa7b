"""Large documents, made from the corpus."""

import csv
from datetime import date

from benchmarks.harness import corpus

_ENVELOPE = (
    '<?xml version="1.0" encoding="UTF-8"?><gesmes:Envelope xmlns:gesmes="http://www.gesmes.org/xml/2002-08-01"'
    ' xmlns="http://www.ecb.int/vocabulary/2002-08-01/eurofxref"><gesmes:subject>Reference rates'
    "</gesmes:subject><gesmes:Sender><gesmes:name>European Central Bank</gesmes:name></gesmes:Sender>"
    "<Cube>{}</Cube></gesmes:Envelope>"
)


def ecb_history(first: date = date.min, last: date = date.max) -> bytes:
    """The ECB's real rates for these days, newest first, as in its eurofxref-hist.xml."""
    days = []
    with (corpus() / "rates/ecb/eurofxref-hist.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if first <= date.fromisoformat(day := row.pop("Date")) <= last:
                rates = [(code, rate) for code, rate in row.items() if code and rate not in ("", "N/A")]
                cubes = "".join(f'<Cube currency="{code}" rate="{rate}"/>' for code, rate in rates)
                days.append(f'<Cube time="{day}">{cubes}</Cube>')
    return _ENVELOPE.format("".join(days)).encode()
