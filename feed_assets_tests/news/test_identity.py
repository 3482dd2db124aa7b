from hypothesis import given
from hypothesis import strategies as st

from feed_assets_tests.news.feeds import column, rss


def item(title, text="", guid="g"):
    return f"<guid>{guid}</guid><title>{title}</title><description>{text}</description>"


def ids(*items, **receipt):
    return column("id", rss(*items), **receipt)


def test_the_stored_format_is_frozen():
    """If this fails, every user's table would gain duplicates."""
    assert ids(
        "<guid> 1 </guid><link>/one</link>",
        "<link>/two</link>",
        "<title>Three</title>",
        item("Four"),
        item("Five", "a"),
        item("Five", "b"),
    ) == [
        "1",
        "/two",
        "bd41eea6e18a75d3",
        "g#fc9d4c54c64d7138",
        "g#438c6d97d67fc997#776dccc8ede4dd3b",
        "g#438c6d97d67fc997#e06dd7754994df27",
    ]


def test_an_edit_keeps_the_id():
    assert ids(item("a", "old")) == ids(item("b", "new"))
    assert ids(item("a", "old"), item("b")) == ids(item("a", "new"), item("b"))


def test_a_redirect_keeps_the_id():
    items = "<link>/a</link><title>1</title>", "<link>/a</link><title>2</title>"
    assert ids(*items) == ids(*items, base_url="https://mirror.example.net/")


def test_items_that_share_a_guid_keep_their_ids_as_others_come_and_go():
    a, b = ids(item("a"), item("b"))
    assert ids(item("c"), item("b"), item("a"))[1:] == [b, a]
    assert ids(item("d"), item("b"))[1] == b


def test_the_last_of_them_overwrites_none_of_the_others():
    assert ids(item("b"))[0] not in ids(item("a"), item("b"))


def test_an_extension_alone_tells_items_apart():
    assert len(set(ids(item("a") + "<depth>1</depth>", item("a") + "<depth>2</depth>"))) == 2


LETTER = st.sampled_from(["", "a", "b"])


@given(st.lists(st.builds(item, LETTER, LETTER, LETTER), max_size=8), st.randoms())
def test_only_identical_items_share_an_id_in_any_order(items, random):
    named = set(zip(items, ids(*items), strict=True))
    assert len(named) == len(set(items)) == len({name for _, name in named})
    random.shuffle(items)
    assert set(zip(items, ids(*items), strict=True)) == named
