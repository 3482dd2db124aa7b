"""`read_rows` beside ElementTree + pandas, a hand-written ElementTree loop, and a bare lxml parse.

Name parts to run only those: many, large, history, presets, wide. The rivals give the same exact values
(Decimal and date), but check nothing.
"""

import random
import re
import sys
import tempfile
import xml.etree.ElementTree as ET
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from lxml import etree

from benchmarks.documents import ecb_history
from benchmarks.harness import corpus, process, race, report
from feed_assets import read_rows
from feed_assets.config.presets import preset_keys

RSS = "{http://purl.org/rss/1.0/}"
CB_11 = "{http://www.cbwiki.net/wiki/index.php/Specification_1.1}"
CB_12 = "{http://www.cbwiki.net/wiki/index.php/Specification_1.2/}"
ECB = "{http://www.ecb.int/vocabulary/2002-08-01/eurofxref}"
BNR = "{http://www.bnr.ro/xsd}"
FED_CODES = preset_keys("fed")["columns"]["currency"]["replace"]
PANDAS, LOOP, BARE = "ElementTree + pandas", "ElementTree loop", "bare lxml parse"


def dotted(text, pattern="%d.%m.%Y"):
    return datetime.strptime(text, pattern).date()


def comma(text):
    return Decimal(text.replace(",", "."))


def rba(root):
    for item in root.findall(f"{RSS}item"):
        rate = item.find(f"{CB_12}statistics").find(f"{CB_12}exchangeRate")
        day = date.fromisoformat(rate.find(f"{CB_12}observationPeriod").findtext(f"{CB_12}period"))
        value = Decimal(rate.find(f"{CB_12}observation").findtext(f"{CB_12}value"))
        yield day, rate.findtext(f"{CB_12}targetCurrency"), value, item.findtext(f"{RSS}description"), "AUD", 1


def ecb(root):
    for cube in root.find(f"{ECB}Cube"):
        day = date.fromisoformat(cube.get("time"))
        for rate in cube:
            yield day, rate.get("currency"), Decimal(rate.get("rate")), "Euro foreign exchange reference rate", "EUR", 1


def fed(root):
    for item in root.findall(f"{RSS}item"):
        rate = item.find(f"{CB_11}statistics").find(f"{CB_11}otherStatistic")
        value = rate.find(f"{CB_11}value")
        if value.text != "ND" and not value.get("units").startswith("Index"):
            base = value.get("units")[-3:]
            target = FED_CODES[rate.findtext(f"{CB_11}coverage")] if base == "USD" else "USD"
            day = date.fromisoformat(rate.findtext(f"{CB_11}observationPeriod"))
            yield day, target, Decimal(value.text), item.findtext(f"{RSS}description"), base, 1


def hmrc(root):
    day = dotted(root.get("Period")[:11], "%d/%b/%Y")
    for rate in root:
        value = Decimal(rate.findtext("rateNew"))
        yield day, rate.findtext("currencyCode"), value, rate.findtext("countryName").strip(), "GBP", 1


def bnr(root):
    for cube in root.iter(f"{BNR}Cube"):
        day = date.fromisoformat(cube.get("date"))
        for rate in cube:
            yield day, "RON", Decimal(rate.text), "Reference rate", rate.get("currency"), int(rate.get("multiplier", 1))


def cbr(root):
    day = dotted(root.get("Date"))
    for rate in root:
        text = rate.findtext
        yield day, "RUB", comma(text("Value")), text("Name"), text("CharCode"), int(text("Nominal"))


def cnb(root):
    day = dotted(root.get("datum"))
    for rate in root.iter("radek"):
        yield day, "CZK", comma(rate.get("kurz")), rate.get("zeme"), rate.get("kod"), int(rate.get("mnozstvi"))


def nbp(root):
    for table in root:
        day = date.fromisoformat(table.findtext("EffectiveDate"))
        for rate in table.find("Rates"):
            yield day, "PLN", Decimal(rate.findtext("Mid")), rate.findtext("Currency"), rate.findtext("Code"), 1


def tcmb(root):
    day = dotted(root.get("Tarih"))
    for rate in root:
        if value := rate.findtext("ForexBuying"):
            name = rate.findtext("CurrencyName").strip()
            yield day, "TRY", Decimal(value), name, rate.get("CurrencyCode"), int(rate.findtext("Unit"))


def nbk(root):
    day = dotted(root.findtext("date"))
    for item in root.findall("item"):
        text = item.findtext
        yield day, "KZT", Decimal(text("description")), "Official rate", text("title"), int(text("quant"))


SAMPLES = {
    rba: "rss-cb-2023-04-11.xml",
    ecb: "hist-90d-2025-06-18.xml",
    fed: "h10-rss-cb-2018-03-26.xml",
    hmrc: "monthly-2026-08.xml",
    bnr: "10days-2026-04-08.xml",
    cbr: "daily-2026-04-25.xml",
    cnb: "denni_kurz-2025-05-26.xml",
    nbp: "api-table-a-2017-11-22.xml",
    tcmb: "2024-01-31.xml",
    nbk: "get_rates-2026-04-01.xml",
}


def sample(reader):
    return (corpus() / "rates" / reader.__name__ / SAMPLES[reader]).read_bytes()


def loop(reader, documents):
    return [row for document in documents for row in reader(ET.fromstring(document))]


def with_pandas(reader, documents):
    import pandas

    return pandas.DataFrame(loop(reader, documents))


def bare(documents):
    for document in documents:
        etree.fromstring(document)


def compare(title, reader, documents, goals, **keys):
    keys = keys or {"preset": reader.__name__}
    if read_rows(documents[0], **keys).rows() != loop(reader, documents[:1]):
        raise SystemExit(f"{title}: the rival reads other rows.")
    rivals = {PANDAS: with_pandas, LOOP: loop, BARE: lambda _, documents: bare(documents)}
    work = {name: lambda name=name: rivals[name](reader, documents) for name in goals}
    report(title, race({"read_rows": lambda: read_rows(documents, **keys)} | work, rounds=1, sustain=4), goals)


def many():
    days = (str(date(2016, 1, 1) + timedelta(days)).encode() for days in range(2500))
    documents = [sample(rba).replace(b"2023-04-11", day) for day in days]
    compare("2,500 RBA documents", rba, documents, {PANDAS: "goal: 3x", BARE: "goal: 0.77x"})


def large():
    head, items, tail = re.fullmatch(rb"(.*?)(<item .*</item>)(.*)", sample(rba), re.DOTALL).groups()
    with tempfile.TemporaryDirectory() as folder:
        file, small = Path(folder, "large.xml"), Path(folder, "small.xml")
        small.write_bytes(sample(rba))
        with file.open("wb") as output:
            output.writelines([head, *[items] * (140_000_000 // len(items)), tail])
        # Memory comes first: a child's peak starts from its parent's size.
        code = "import sys, feed_assets; feed_assets.read_rows(sys.argv[1], preset='rba')"
        floor, peak = (process([sys.executable, "-c", code, path])[1] for path in (small, file))
        rivals = {
            "read_rows": lambda: read_rows(file, preset="rba"),
            PANDAS: lambda: with_pandas(rba, [file.read_bytes()]),
        }
        report("One 140 MB document", race(rivals, rounds=2), {PANDAS: "goal: 3x"})
        print(f"  extra memory: {peak - floor:.0f} MB (goal: under 100)")


def history():
    compare("The ECB's full history", ecb, [ecb_history()], {PANDAS: "goal: 2x", BARE: ""})


def presets():
    for reader in SAMPLES:
        document = sample(reader)
        documents = [document] * min(2000, 10_000_000 // len(document))
        compare(f"Preset {reader.__name__}, {len(documents)} documents", reader, documents, {LOOP: "goal: 1x"})


def wide():
    """Sixty columns: a third always there, a half there in one row of three, and a sixth repeated."""
    kinds = [
        ("varchar", str, lambda number: f"text {number}"),
        ("integer", int, str),
        ("decimal(18,4)", Decimal, lambda number: f"{number / 100:.2f}"),
        ("date", date.fromisoformat, lambda number: str(date(2020, 1, 1) + timedelta(number % 900))),
    ]
    fields = [(f"field{at}", *kinds[at % 4], at >= 50) for at in range(60)]
    chance = random.Random(1)

    def record():
        counts = [1] * 20 + chance.choices((0, 0, 1), k=30) + chance.choices((0, 1, 3), k=10)
        repeated = (field for field, count in zip(fields, counts, strict=True) for _ in range(count))
        cells = (f"<{name}>{spell(chance.randrange(10**6))}</{name}>" for name, _, _, spell, _ in repeated)
        return f"<record>{''.join(cells)}</record>\n"

    def records(root):
        for row in root:
            yield tuple(
                [read(each.text) for each in row.findall(name)]
                if repeats
                else (read(text) if (text := row.findtext(name)) else None)
                for name, _, read, _, repeats in fields
            )

    columns = {name: {"path": name, "type": kind + "[]" * repeats} for name, kind, _, _, repeats in fields}
    for count, rows in ((1, 20_000), (400, 50)):
        documents = [f"<records>{''.join(record() for _ in range(rows))}</records>".encode() for _ in range(count)]
        title = f"60 sparse and repeated columns, {count} x {rows} rows"
        compare(title, records, documents, {LOOP: "goal: 1x"}, rows="/records/record", columns=columns)


if __name__ == "__main__":
    for part in (large, many, history, presets, wide):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
