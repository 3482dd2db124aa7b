description: The items of any RSS, Atom or JSON Feed
reader: news
columns:
  feed_url: {type: varchar}
  id: {type: varchar}
  title: {type: varchar}
  link: {type: varchar}
  published: {type: timestamp}
  updated: {type: timestamp}
  published_text: {type: varchar}
  author: {type: varchar}
  summary: {type: varchar}
  content: {type: varchar}
  categories: {type: "varchar[]"}
  enclosures: {type: "enclosure[]"}
  first_seen: {type: timestamp, descriptive: true}
key: [feed_url, id]
write: merge
max_size: 50MB
checks: {max_change: null}
