"""The three jobs, from the command line."""

import csv
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from lxml import etree

from feed_assets_tests.samples import ecb, news, rba

ROOT = Path(__file__).parents[2]
DATA_FACTORY = """
feeds:
  rba_staging:
    url: URL
    rows: "$['rdf:RDF']['item']"
    columns:
      RATE_DATE: {path: "['dc:date']", type: date}
      TARGET_CURRENCY_CODE: {path: "['cb:statistics']['cb:exchangeRate']['cb:targetCurrency']", type: varchar(100)}
      RATE_VALUE: {path: "['cb:statistics']['cb:exchangeRate']['cb:observation']['cb:value']", type: "decimal(18,8)"}
      RATE_DESCRIPTION: {path: "['description']", type: varchar(2000)}
    date: RATE_DATE
    key: [RATE_DATE, TARGET_CURRENCY_CODE]
    table: EXCHANGE_RATE
    write: truncate
"""


@pytest.fixture
def real_rba(corpus, publisher):
    return publisher.serve("/rss.xml", (corpus / "rates/rba/rss-cb-2023-04-11.xml").read_bytes())


def test_the_real_document_reaches_the_table_and_the_file(site, real_rba):
    site.write(
        "feeds.yaml", (ROOT / "feeds.yaml").read_text().replace("preset: rba", f"preset: rba\n    url: {real_rba}")
    )
    done = site.cli("run")
    assert "19 rows" in done.out
    assert "stale" in done.err
    assert site.usd() == {"2023-04-11": "0.6677"}
    rows = etree.parse(site.folder / "data/exports/rates-2023-04-11.xml").getroot()
    written = [(row.findtext("target_currency_code"), Decimal(row.findtext("rate_value"))) for row in rows]
    assert written == site.sql("select target_currency_code, rate_value from exchange_rate order by 1")
    assert len(written) == 19


def test_a_second_run_changes_nothing_and_does_not_import_dagster(site, publisher):
    site.rates(publisher.serve("/live", rba("2024-03-04"))).cli("run")
    before = {name: content for name, content in site.files("data").items() if not name.startswith("cache")}
    again = site.process("run", python=["-X", "importtime"])
    assert (again.code, again.out) == (0, "rba: nothing new. The newest date is 2024-03-04.\n")
    assert before.items() <= site.files("data").items()
    assert " dagster\n" not in again.err
    assert " polars\n" not in again.err


def test_a_data_factory_mapping_works_as_pasted(site, publisher):
    site.write("feeds.yaml", DATA_FACTORY.replace("URL", publisher.url("/live")))
    for day in ("2024-03-04", "2024-03-05"):
        publisher.serve("/live", rba(day, stamp="09:00:00"))
        site.cli("run")
        assert site.usd() == {day: "0.65"}
    assert "truncate" in site.cli("backfill", "rba_staging", "--from", day, "--to", day, code=2).err


def test_the_real_history_gives_every_value(site, publisher, corpus):
    file = corpus / "rates/rba/f11.1-data-2026-03-20.csv"
    site.rates(publisher.url("/live"), history=publisher.serve("/f11.1-data.csv", file.read_bytes()))
    done = site.cli("backfill", "rba", "--from", "2023-01-03", "--to", "2026-03-20")
    assert "808 loaded, 365 closed, 0 pending, 0 missing" in done.out

    lines = list(csv.reader(file.read_text("utf-8-sig").splitlines()))
    codes = [{"Index": "XXX", "SDR": "XDR"}.get(unit, unit) for unit in lines[5][1:]]
    published = {
        (datetime.strptime(line[0], "%d-%b-%Y").date(), code, Decimal(value))
        for line in lines[11:]
        for code, value in zip(codes, line[1:], strict=False)
        if value
    }
    assert sorted(site.sql("select rate_date, target_currency_code, rate_value from exchange_rate")) == sorted(
        published
    )
    assert len(site.files("data/exports")) == 808


def test_a_backfill_with_a_missing_day_loads_the_rest_and_exits_1(site, publisher):
    site.rates(publisher.url("/live"), "ecb", history=publisher.serve("/history", ecb({"2024-03-08": {}})))
    done = site.cli("backfill", "ecb", "--from", "2024-03-08", "--to", "2024-03-11", code=1)
    assert "1 loaded, 2 closed, 0 pending, 1 missing" in done.out
    assert "missing 2024-03-11" in done.err
    assert list(site.files("data/exports")) == ["rates-2024-03-08.xml"]
    assert site.json("status")[0]["missing"].startswith("2024-03-11 to ")
    assert "no file" in site.cli("export", "--date", "2024-03-09").out
    assert "backfill" in site.cli("export", "--date", "2024-03-11", code=1).err


def test_a_blocked_day_is_survived_with_ingest_and_a_correction_is_shown(site, publisher):
    site.rates(publisher.serve("/live", 403))
    assert "ingest" in site.cli("run", code=1).err
    site.cli("ingest", "rba", site.write("saved.xml", rba("2024-03-04")))
    assert "no published value" in site.cli("revisions", "rba").out
    publisher.serve("/live", rba("2024-03-04", USD="0.66", CHF=None))
    site.cli("run")
    changes = {
        (row["target_currency_code"], row["column"], row["old"], row["new"]) for row in site.json("revisions", "rba")
    }
    assert changes == {
        ("USD", "rate_value", "0.65000000", "0.66000000"),
        ("CHF", "(row)", "rate_value=0.59000000, base_units=1", "removed"),
    }


def test_a_changed_mapping_stops_the_load_until_a_rebuild(site, publisher):
    config = DATA_FACTORY.replace("URL", publisher.url("/live")).replace("truncate", "dates")
    site.write("feeds.yaml", config)
    for day in ("2024-03-04", "2024-03-05"):
        publisher.serve("/live", rba(day))
        site.update()
    site.write("feeds.yaml", config.replace("    columns:", "    columns:\n      TITLE: title"))
    refused = site.cli("run", code=1).err
    assert "TITLE" in refused and "rebuild" in refused

    site.sql("insert into exchange_rate (rate_date) values ('1999-01-01')", read_only=False)
    site.cli("rebuild", code=1)
    assert site.sql("select min(rate_date), count(*) from exchange_rate") == [(date(1999, 1, 1), 21)]

    site.sql("delete from exchange_rate where rate_date = '1999-01-01'", read_only=False)
    publisher.requests.clear()
    site.cli("rebuild")
    assert site.sql("select count(title) from exchange_rate") == [(20,)]
    assert publisher.requests == []


def test_news_goes_to_a_delta_table_and_an_idle_poll_adds_no_version(site, publisher):
    feed = {"preset": "news", "url": publisher.serve("/news", news({"a": "One"})), "to": "lake"}
    site.configure(feeds={"news": feed}, destinations={"lake": {"type": "delta", "url": "lake"}}).cli("run")
    publisher.serve("/news", news({"b": "Two", "a": "One, edited"}))
    site.cli("run")
    before = site.files("lake")
    publisher.serve("/news", news({"a": "One, edited", "b": "Two"}))
    site.cli("run")
    assert site.files("lake") == before
    titles = site.json("sql", "select title from news order by id", "--from", "lake")
    assert titles == [{"title": "One, edited"}, {"title": "Two"}]
    assert [(row["old"], row["new"]) for row in site.json("revisions", "news")] == [("One", "One, edited")]


def test_the_real_document_goes_through_postgresql_to_azure(site, real_rba, postgres_url, azure_url):
    import fsspec

    query = (
        "SELECT [target_currency_code] AS [@code], [rate_value] AS [text()] FROM [exchange_rate] "
        "WHERE [rate_date] = $date ORDER BY [target_currency_code] FOR XML PATH('Rate'), ROOT('Rates')"
    )
    site.configure(
        feeds={"rba": {"preset": "rba", "url": real_rba, "table": "exchange_rate", "to": "staging"}},
        destinations={"staging": {"type": "sql", "url": postgres_url}},
        exports={"rates": {"from": "staging", "query": query, "file": azure_url + "/rates-{date}.xml"}},
    ).cli("run")
    with fsspec.open(f"{azure_url}/rates-2023-04-11.xml") as file:
        rates = {rate.get("code"): rate.text for rate in etree.parse(file).getroot()}
    assert (len(rates), rates["USD"]) == (19, "0.66770000")


def test_days_with_holes_between_them_are_exported_in_one_run(site, publisher):
    days = {"2024-03-08": {}, "2024-03-11": {}, "2999-01-01": {}}
    feeds = {name: {"preset": "ecb", "url": publisher.serve(f"/{name}", ecb(days))} for name in "ab"}
    joined = "select count(*) as n from a join b using (rate_date) where rate_date = $date"
    exports = {"both": {"query": joined, "file": "both/{date}.xml"}}
    site.configure(feeds=feeds, exports=exports).cli("run", "b")
    site.cli("run", "a")
    exports["added"] = {"query": "from a where rate_date = $date", "file": "added/{date}.xml"}
    site.configure(feeds=feeds, exports=exports).cli("run")
    assert sorted(site.files("both")) == sorted(site.files("added")) == [f"{day}.xml" for day in days]
