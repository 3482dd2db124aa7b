import re
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feed_assets.errors import FeedAssetsError
from feed_assets.sources import addresses
from feed_assets.sources.opml import entries
from feed_assets_tests.sources.asking import feed_of

MALFORMED = """
<?xml version="1.0" encoding="{encoding}"?><opml><body>
<outline text="Q&A: "the <b>best</b>"" xmlUrl="http://a.example/?a=1&copy=2&amp;b=3">
<!-- <outline xmlUrl="http://dropped.example/"/> -->
<outline XMLURL = ' https://b.example/café ' htmlUrl="http://site.example/"/>
<outline xmlUrl="file:///etc/hostname"/><outline xmlUrl="s3://bucket/a"/><outline xmlUrl="../a.xml"/>
<outline xmlUrl="https://b.example/café"/>
</body></opml>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "ISO-8859-1", "windows-1252"])
def test_a_malformed_list_gives_its_http_entries(tmp_path, encoding):
    (tmp_path / "list.opml").write_text(MALFORMED.format(encoding=encoding.removesuffix("-sig")), encoding)
    found, skipped = addresses(feed_of(opml="list.opml"), tmp_path)
    assert found == ["http://a.example/?a=1&copy=2&b=3", "https://b.example/café"]
    assert [warning.split()[2] for warning in skipped] == ["file:///etc/hostname,", "s3://bucket/a,", "../a.xml,"]


def test_an_entry_is_never_a_template():
    content = b'<opml><outline xmlUrl="http://a.example/{date:$}{SECRET}"/></opml>'
    assert entries("list", content) == ["http://a.example/%7Bdate:$%7D%7BSECRET%7D"]


@pytest.mark.parametrize("declared", ["ISO-8859-1", "no-such", "base64"])
def test_a_list_saved_as_utf_8_is_read_so_whatever_it_declares(declared):
    assert "https://b.example/café" in entries("list", MALFORMED.format(encoding=declared).encode())


@pytest.mark.parametrize("start", ["", '<?xml version="1.0" encoding="no-such"?>'])
def test_a_title_in_another_encoding_does_no_harm(start):
    content = f'{start}<opml><outline text="Новости" xmlUrl="http://a.example/"/></opml>'.encode("cp1251")
    assert entries("list", content) == ["http://a.example/"]


@pytest.mark.parametrize(
    ("page", "words"),
    [
        (404, "404"),
        ("<html>Down for maintenance</html>", "not an OPML list"),
        (MALFORMED[:200], "cut off"),
        ("<opml></opml>", "no entry"),
    ],
)
def test_a_bad_list_is_an_error(publisher, tmp_path, page, words):
    with pytest.raises(FeedAssetsError, match=words):
        addresses(feed_of(opml=publisher.serve("/", page)), tmp_path)


@given(st.lists(st.text("ab&;#=<>'\"é", max_size=12), min_size=1), st.text("a&\"'<>= "))
def test_entries_survive_any_title(paths, title):
    urls = [f"http://a.example/{path}" for path in paths]
    outlines = "".join(f'<outline text="{title}" xmlUrl={quoteattr(url)}/>' for url in urls)
    assert entries("list", f"<opml>{outlines}</opml>".encode()) == urls


def test_real_lists_lose_no_entry(corpus):
    files = list(corpus.glob("news/*.opml"))
    assert files
    for file in files:
        content = file.read_bytes()
        assert len(entries(file.name, content)) == len(re.findall(rb'xmlUrl="http', content))
