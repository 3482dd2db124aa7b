import _thread
import datetime as dt
import signal
import threading
import time
from dataclasses import replace
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feed_assets import ConfigError, FeedAssetsError
from feed_assets.destinations import Table
from feed_assets_tests.destinations.places import LATEST, MON, RATES, TUE, Place, columns, rate

TEXT = st.none() | st.sampled_from(["", "\\.", "NULL"]) | st.text("a \n\r\t,\"\\.{}'\ufeff𝄞")


@pytest.fixture
def place(postgres_url, tmp_path):
    return Place("sql", postgres_url, tmp_path)


@settings(max_examples=20)
@given(rows=st.lists(st.tuples(TEXT, st.none() | st.lists(TEXT)), min_size=1), lists=st.booleans())
def test_any_text_survives_copy_both_ways(place, rows, lists):
    types = columns(text="varchar", texts="varchar[]") if lists else columns(text="varchar")
    rows = [row[: len(types)] for row in rows]
    place.put(Table(f"t{len(types)}", "feed", types, "truncate"), rows)
    assert place.rows(f"t{len(types)}") == sorted(rows, key=repr)


def test_a_reader_never_sees_an_empty_table_and_a_rebuild_keeps_grants_and_indexes(place):
    place.put(LATEST, [rate(MON)])
    place.execute("grant select on rates to public; create index by_day on rates(day); create index on rates(code)")
    with place.session() as session:
        place.put(LATEST, [rate(TUE)])
        assert list(session.rows("select day from rates")[1]) == [(MON,)]
    with place.session() as session:
        place.put(replace(LATEST, columns=columns(day="date"), key=[]), [(TUE,)], rebuild=True)
        assert list(session.rows("select * from rates")[1]) == [(TUE,)]
    assert place.select("select indexname from pg_indexes where tablename = 'rates'") == [("by_day",)]
    assert place.select("select has_table_privilege('public', 'rates', 'select')") == [(True,)]


def test_a_rebuild_keeps_the_owner_and_grants_nothing_new(place):
    place.put(LATEST, [rate(MON)])
    place.execute("alter table rates owner to pg_monitor; alter default privileges grant select on tables to public")
    place.put(replace(LATEST, columns=columns(day="date"), key=[]), [(TUE,)], rebuild=True)
    sql = "select tableowner, has_table_privilege('public', 'rates', 'select') from pg_tables where tablename = 'rates'"
    assert place.select(sql) == [("pg_monitor", False)]


def test_a_user_who_may_not_create_the_ledger_is_told_so(place, postgres_url, tmp_path):
    place.execute("create table rates (day date, code text, rate numeric); grant all on rates to public")
    limited = Place("sql", f"{postgres_url}?options=-crole=pg_monitor", tmp_path)
    with pytest.raises(FeedAssetsError, match=r"may not create table public._feed_assets_ledger, which records"):
        limited.put(RATES, [rate(MON)])
    assert place.rows("rates") == []


def test_a_name_that_the_server_would_cut_short_is_refused(place):
    with pytest.raises(ConfigError, match="too long"):
        place.put(replace(RATES, name="é" * 32), [rate(MON)])


def test_a_char_column_takes_texts_of_its_own_length(place):
    place.execute("create table rates (day date, code char(3), rate numeric)")
    place.put(RATES, [rate(MON)])
    with pytest.raises(FeedAssetsError, match="would pad or cut 'US'"):
        place.put(RATES, [(MON, "US", Decimal(1))])
    assert place.select("select code from rates") == [("USD",)]


def test_ctrl_c_ends_the_wait_for_a_slow_query(place, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def running():
        return place.select(
            "select 1 from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
        )

    def press():
        while not running():
            time.sleep(0.05)
        _thread.interrupt_main()

    with place.session() as session:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=press, daemon=True).start()
            session.query("select pg_sleep(20)")
        assert running()


def test_a_user_who_may_not_create_schemas_loads_a_table_on_their_search_path(place):
    database = place.destination.url.database
    place.execute(f"""
        create role {database} login password 'loader-secret'; create schema staging authorization {database};
        alter role {database} set search_path = public, staging; alter role {database} set timezone = 'Asia/Tokyo';
        create table staging.rates (day timestamptz, code text, rate numeric, id serial);
        alter table staging.rates owner to {database}""")
    try:
        url = place.destination.url.set(username=database, password="loader-secret")
        loader = Place("sql", url.render_as_string(hide_password=False), place.folder)
        for _ in range(2):
            loader.put(RATES, [rate(MON)])
        assert loader.rows("rates") == [(dt.datetime(2026, 3, 2, tzinfo=dt.UTC), "USD", "1.50000000", 2)]
        assert loader.count(RATES) == {MON: 1}
    finally:
        place.execute(f"drop owned by {database}; drop role {database}")


def test_names_in_a_query_match_in_any_letter_case(place):
    place.put(Table("Staging.RATES", "bank", columns(DAY="date", Code="varchar"), "truncate"), [(MON, "é")])
    sql = """select 'é', day, r."CODE" from STAGING.rates r where CODE in (select rates.code from staging.Rates)"""
    assert place.select(sql) == [("é", MON, "é")]


def test_results_are_typed_and_exact(place):
    cases = {
        "1.50::numeric(9,2)": Decimal("1.50"),
        "1 / 3.0": "0.33333333333333333333",
        f"'{UUID(int=7)}'::uuid": UUID(int=7),
        "'\\x00ff'::bytea": b"\x00\xff",
        "''::bytea": b"",
        "'2026-12-29 09:00+11'::timestamptz": dt.datetime(2026, 12, 28, 22, tzinfo=dt.UTC),
        "'12:30:01.5'::time": dt.time(12, 30, 1, 500_000),
        "array[true, null]": [True, None],
        "'-infinity'::float8": float("-inf"),
        "interval '1 day'": "1 day",
        "$a$ $date; $a$ || E'\\'$date'": " $date; '$date",
        "$date + 1": TUE,
    }
    with place.session() as session:
        result = session.query(f"select {', '.join(cases)} /* $date */;", MON).read_all()
    assert [column[0].as_py() for column in result] == list(cases.values())
    assert result.schema.types[2] == pa.uuid()


def test_results_stream_and_a_session_outlives_a_failed_or_unread_one(place):
    with place.session() as session:
        assert len(session.query("select generate_series(1, 10000000000)").read_next_batch())
        reader = session.query("select repeat('x', 100), 1 / (50000 - i) from generate_series(1, 50000) i")
        assert len(reader.read_next_batch())
        with pytest.raises(FeedAssetsError, match="division by zero"):
            reader.read_all()
        assert list(session.rows("select 1")[1]) == [(1,)]
