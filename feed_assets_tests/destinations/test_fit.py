from dataclasses import replace
from decimal import Decimal

import polars as pl
import pytest

from feed_assets import FeedAssetsError
from feed_assets.config import ColumnType
from feed_assets.destinations import Table
from feed_assets.destinations.fit import holds
from feed_assets_tests.destinations.places import ITEMS, MON, RATES, Place, columns, rate

# A mapping's type, the columns that hold it, and some that do not.
CASES = [
    ("varchar(100)", "text; character varying(100); nvarchar(max)", "varchar(99); character(100); integer"),
    ("varchar", "varchar; varchar(max)", "nvarchar(4000); xml; varchar[]; jsonb"),
    ("xml", "xml; text", "varchar(8000)"),
    ("integer", "int; bigint; hugeint; numeric(10,0); double precision", "smallint; numeric(11,2); real; text"),
    ("bigint", "bigint; numeric; decimal(19,0)", "integer; double; decimal(18,0)"),
    ("decimal(18,8)", "numeric; decimal(20,10)", "decimal(18,9); decimal(38,7); double; money"),
    ("double", "float(53); double", "float; real; numeric"),
    ("date", "date; datetime; timestamp without time zone", "varchar"),
    ("timestamp", "timestamp with time zone; datetime2(7)", "datetime; timestamp(3) with time zone; date"),
    ("integer[]", "bigint[]; nvarchar(max)", "integer; text; integer[][]; jsonb"),
    ("enclosure[]", 'jsonb; struct(url varchar, "type" varchar, length bigint)[]', "struct(url varchar)[]"),
]


@pytest.mark.parametrize(("wanted", "fitting", "others"), CASES)
def test_a_column_fits_only_if_it_holds_every_value(wanted, fitting, others):
    declared = f"{fitting}; {others}".split("; ")
    assert [type for type in declared if holds(type, ColumnType.parse(wanted))] == fitting.split("; ")


@pytest.fixture
def place(tmp_path):
    return Place("parquet", "lake", tmp_path)


def test_a_rebuild_follows_a_mapping_that_still_fits(place):
    place.put(RATES, [rate(MON)])
    narrower = replace(RATES, columns=columns(day="date", rate="decimal(9,2)", code="varchar(3)"))
    place.put(narrower, [(MON, Decimal("1.5"), "USD")])
    assert list(map(str, place.rows("rates")[0])) == ["2026-03-02", "USD", "1.50000000"]
    place.put(narrower, [(MON, Decimal("1.5"), "USD")], rebuild=True)
    assert list(map(str, place.rows("rates")[0])) == ["2026-03-02", "1.50", "USD"]


def test_with_no_date_or_key_to_compare_a_rebuild_goes_by_the_ledger(place):
    place.put(ITEMS, [("a", "1", "x")], {"one": "1", "two": "1"})
    dated = replace(ITEMS, columns=columns(day="date", id="varchar"), write="dates", date="day", key=[])
    with pytest.raises(FeedAssetsError, match="would lose the rows of two"):
        place.put(dated, [(MON, "1")], {"one": "2"}, rebuild=True)
    place.put(dated, [(MON, "1")], {"one": "2", "two": "2"}, rebuild=True)
    assert place.rows("items") == [(MON, "1")]


@pytest.mark.parametrize("kind", ["duckdb", "postgres", "delta", "parquet"])
def test_a_smallint_column_takes_integers_in_its_range(request, tmp_path, kind):
    url = request.getfixturevalue("postgres_url") if kind == "postgres" else "place"
    place = Place("sql" if kind == "postgres" else kind, url, tmp_path)
    empty = pl.DataFrame(schema={"n": pl.Int16})
    if kind == "delta":
        empty.write_delta(tmp_path / "place/units")
    elif kind == "parquet":
        empty.write_parquet(tmp_path / "place/units/old.parquet", mkdir=True)
    else:
        place.execute("create table units (n smallint)")
    table = Table("units", "feed", columns(n="integer"), "truncate")
    place.put(table, [(32_767,), (None,)])
    with pytest.raises(FeedAssetsError, match="cannot hold 32768"):
        place.put(table, [(32_768,)])
    assert place.rows("units") == [(32_767,), (None,)]


def test_a_rebuild_never_drops_someone_elses_column(tmp_path):
    place = Place("duckdb", "warehouse.duckdb", tmp_path)
    place.put(RATES, [rate(MON)])
    place.execute("alter table rates add column checked_by varchar default 'me'")
    with pytest.raises(FeedAssetsError, match="would lose the values of checked_by"):
        place.put(replace(RATES, columns=columns(day="date"), key=[]), [(MON,)], rebuild=True)


@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
def test_a_rebuild_never_drops_what_someone_put_on_the_table(request, tmp_path, kind):
    url = request.getfixturevalue("postgres_url") if kind == "postgres" else "warehouse.duckdb"
    place = Place("sql" if kind == "postgres" else kind, url, tmp_path)
    additions = {
        "alter table {} add primary key (day)": "constraint",
        "alter table {} alter code set not null": "NOT NULL",
        "alter table {} alter code set default 'AUD'": "default",
        "comment on column {}.code is 'ISO 4217'": "comment",
    }
    if kind == "duckdb":
        additions["create index by_day on {}(day)"] = "index by_day"
    else:
        additions["alter table {} enable row level security"] = "row security"
        additions["create policy mine on {} using (code = 'USD')"] = "policy mine"
        additions["grant select (day) on {} to public"] = "grants of day"
        additions["create view latest as select * from {}"] = "view latest"
        trigger = "create trigger same before update on {} execute function suppress_redundant_updates_trigger()"
        additions[trigger] = "trigger same"
    for number, (statement, named) in enumerate(additions.items()):
        table = replace(RATES, name=f"Rates{number}")
        place.put(table, [rate(MON)])
        place.execute(statement.format(f'"{table.name}"'))
        with pytest.raises(FeedAssetsError, match=f"would lose .*{named}"):
            place.put(replace(table, columns=columns(day="date"), key=[]), [(MON,)], rebuild=True)
