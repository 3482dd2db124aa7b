"""Documents in the publishers' shapes, with invented values."""

RATES = {"USD": "0.6500", "EUR": "0.6000", "JPY": "95.10", "GBP": "0.5100", "NZD": "1.0900"}
RATES |= {"CNY": "4.6000", "KRW": "880.00", "SGD": "0.8800", "HKD": "5.1000", "CHF": "0.5900"}


def rba(day, stamp="16:30:00", note="Sample", extra=(), **changed):
    """A day of the RBA's feed. A keyword such as USD="0.7" changes a rate, and None leaves it out."""
    items = "".join(
        f"""
  <item rdf:about="https://rates.example/#{code}">
    <title>AU: {value} {code} = 1 AUD {day}</title>
    <description>{note} AUD/{code}</description>
    <dc:date>{day}T{stamp}+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>{value}</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>{code}</cb:targetCurrency>
      <cb:observationPeriod><cb:period>{day}</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>"""
        for code, value in [*(RATES | changed).items(), *extra]
        if value is not None
    )
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
    xmlns:cb="http://www.cbwiki.net/wiki/index.php/Specification_1.2/"
    xmlns:dc="http://purl.org/dc/elements/1.1/">
  <channel><title>Sample rates</title><dc:date>{day}T{stamp}+11:00</dc:date></channel>{items}
</rdf:RDF>
""".encode()


def ecb(days):
    """An ECB document, from each day's changes to the usual rates."""
    cubes = "".join(
        f'\n<Cube time="{day}">'
        + "".join(
            f'<Cube currency="{code}" rate="{value}"/>'
            for code, value in (RATES | {"EUR": None, "AUD": "1.6000"} | changed).items()
            if value is not None
        )
        + "</Cube>"
        for day, changed in days.items()
    )
    return (
        '<gesmes:Envelope xmlns:gesmes="http://www.gesmes.org/xml/2002-08-01" '
        f'xmlns="http://www.ecb.int/vocabulary/2002-08-01/eurofxref"><Cube>{cubes}</Cube></gesmes:Envelope>'
    ).encode()


def news(items):
    """An RSS feed, from each item's guid and title."""
    body = "".join(f"<item><guid>{guid}</guid><title>{title}</title></item>" for guid, title in items.items())
    return f'<rss version="2.0"><channel><title>Sample news</title>{body}</channel></rss>'.encode()
