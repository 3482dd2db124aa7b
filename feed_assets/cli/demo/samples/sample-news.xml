<?xml version="1.0" encoding="UTF-8"?>
<!-- A sample. These items are invented. -->
<rss version="2.0">
  <channel>
    <title>Sample news</title>
    <link>https://news.example/</link>
    <description>Invented items for the feed-assets demo</description>
    <item>
      <guid isPermaLink="false">sample-2</guid>
      <title>Sample: ferries &amp; trams get a new timetable</title>
      <link>https://news.example/timetable</link>
      <pubDate>Wed, 04 Mar 2026 09:30:00 +1100</pubDate>
    </item>
    <item>
      <guid isPermaLink="false">sample-1</guid>
      <title>Sample: the harbour library opens late on Tuesdays</title>
      <link>https://news.example/library</link>
      <pubDate>Mon, 02 Mar 2026 18:00:00 GMT</pubDate>
    </item>
  </channel>
</rss>
