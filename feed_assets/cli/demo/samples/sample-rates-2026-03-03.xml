<?xml version="1.0" encoding="UTF-8"?>
<!-- A sample in the layout of the RBA feed. These rates are invented. -->
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
    xmlns:cb="http://www.cbwiki.net/wiki/index.php/Specification_1.2/"
    xmlns:dc="http://purl.org/dc/elements/1.1/">
  <channel><title>Sample rates</title><dc:date>2026-03-03T16:30:00+11:00</dc:date></channel>
  <item rdf:about="https://rates.example/#USD">
    <title>AU: 0.6487 USD = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/USD</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>0.6487</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>USD</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
  <item rdf:about="https://rates.example/#EUR">
    <title>AU: 0.6006 EUR = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/EUR</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>0.6006</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>EUR</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
  <item rdf:about="https://rates.example/#JPY">
    <title>AU: 95.48 JPY = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/JPY</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>95.48</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>JPY</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
  <item rdf:about="https://rates.example/#GBP">
    <title>AU: 0.5090 GBP = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/GBP</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>0.5090</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>GBP</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
  <item rdf:about="https://rates.example/#NZD">
    <title>AU: 1.0911 NZD = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/NZD</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>1.0911</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>NZD</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
  <item rdf:about="https://rates.example/#CNY">
    <title>AU: 4.6184 CNY = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/CNY</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>4.6184</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>CNY</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
  <item rdf:about="https://rates.example/#KRW">
    <title>AU: 878.24 KRW = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/KRW</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>878.24</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>KRW</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
  <item rdf:about="https://rates.example/#SGD">
    <title>AU: 0.8809 SGD = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/SGD</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>0.8809</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>SGD</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
  <item rdf:about="https://rates.example/#HKD">
    <title>AU: 5.1204 HKD = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/HKD</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>5.1204</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>HKD</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
  <item rdf:about="https://rates.example/#CHF">
    <title>AU: 0.5888 CHF = 1 AUD 2026-03-03</title>
    <description>Sample rate AUD/CHF</description>
    <dc:date>2026-03-03T16:30:00+11:00</dc:date>
    <cb:statistics><cb:exchangeRate>
      <cb:observation><cb:value>0.5888</cb:value><cb:unit>AUD</cb:unit></cb:observation>
      <cb:baseCurrency>AUD</cb:baseCurrency><cb:targetCurrency>CHF</cb:targetCurrency>
      <cb:observationPeriod><cb:period>2026-03-03</cb:period></cb:observationPeriod>
    </cb:exchangeRate></cb:statistics>
  </item>
</rdf:RDF>
