"""One Copy activity, as a feed or an export."""

import re

from feed_assets.config.export import FOR_XML, bare_sql
from feed_assets.onboarding.adf import stores
from feed_assets.onboarding.adf.columns import mapping
from feed_assets.onboarding.adf.expressions import Scope
from feed_assets.onboarding.adf.factory import Factory, Json
from feed_assets.onboarding.adf.stores import Dataset
from feed_assets.onboarding.proposal import slug

_EMPTIES = re.compile(
    r"(?:truncate\s+table|truncate|delete\s+from|delete)\s+((?:\[[^]]*\]|[\w.\"])+)[\s;]*", re.IGNORECASE
)
# Settings that change which rows are loaded, or what becomes of the files, and have no key here.
_LOST = (
    *("fileListPath", "modifiedDatetimeStart", "modifiedDatetimeEnd", "deleteFilesAfterCompletion"),
    *("enablePartitionDiscovery", "sqlWriterStoredProcedureName", "postCopyScript"),
)


class Copy:
    """`kind` is `feeds`, `exports`, or None if it is neither."""

    def __init__(self, activity: Json, factory: Factory, scope: Scope) -> None:
        self.todos: list[tuple[str, tuple[str, ...]]] = []
        self.destinations: Json = {}
        self._scope = scope
        self._settings = scope.value(activity["typeProperties"], "settings")
        self._source, self._sink = self._settings["source"], self._settings["sink"]
        self._input, self._output = (Dataset.of(activity[key][0], factory, scope) for key in ("inputs", "outputs"))
        query = self._source.get("sqlReaderQuery") or self._source.get("query")
        self.kind, self.keys = None, {}
        if self._source.get("type") == "XmlSource":
            self.kind, self.keys = "feeds", self._feed()
        elif isinstance(query, str) and FOR_XML.search(bare_sql(query)):
            self.kind, self.keys = "exports", self._export(query)

    def todo(self, text: str, *at: str) -> None:
        self.todos.append((text, at))

    def _feed(self) -> Json:
        store, reading = self._source.get("storeSettings") or {}, self._source.get("formatSettings") or {}
        keys: Json = {"url": stores.address(self._input, store, self.todo)}
        if store.get("type") == "HttpReadSettings" and (http := stores.http(self._input, store, self.todo)):
            keys["http"] = http
        if prefixes := reading.get("namespacePrefixes"):
            keys["namespaces"] = {prefix: uri for uri, prefix in prefixes.items()}
        added = {each["name"]: each.get("value") for each in self._source.get("additionalColumns") or ()}
        keys |= mapping(self._settings.get("translator") or {}, added, self._output.columns, self.todo)
        if null := self._input.settings.get("nullValue"):
            for column in keys["columns"].values():
                column["null_values"] = [null]
        if self._settings.get("enableSkipIncompatibleRow"):
            keys["on_bad_row"] = "quarantine"
        for name in _LOST:
            if store.get(name) or self._sink.get(name):
                self.todo(f"{name} is not carried over.")
        if reading.get("validationMode") in ("xsd", "dtd"):
            self.todo("The copy validated each document: name an XML Schema file as `xsd`.")
        if (encoding := self._input.settings.get("encodingName", "UTF-8")).upper() != "UTF-8":
            self.todo(f"The dataset says {encoding}. Here, each document's XML declaration must say so.")
        packing = str((self._input.settings.get("compression") or {}).get("type", "none"))
        if packing.lower() not in ("none", "gzip", "zipdeflate"):
            self.todo(f"The files are {packing}, and only gzip and zip are unpacked.")
        return keys | self._writing(list(keys["columns"]))

    def _writing(self, columns: list[str]) -> Json:
        keys: Json = {}
        table, is_file = self._output.table, "storeSettings" in self._sink
        script = bare_sql(str(self._sink.get("preCopyScript") or "")).strip()
        emptied = re.sub(r'[]["]', "", found[1]) if (found := _EMPTIES.fullmatch(script)) else None
        table = table or emptied
        if emptied and table and _plain(emptied) == _plain(table):
            keys["write"] = "truncate"
        elif script:
            self.todo("The pre-copy script is not carried over: it does more than empty this table.")
        if is_file:
            keys["write"] = "truncate"
            self.todo("The copy wrote files. This loads a table: for Parquet or Delta, add a destination.")
        elif not table:
            self.todo(f"The table of {self._output.name} is not known, so it has the feed's name: set `table`.")
        spelled = {name.lower(): name for name in columns}
        key = [spelled.get(name.lower(), name) for name in (self._sink.get("upsertSettings") or {}).get("keys") or ()]
        is_upsert = "upsert" in f"{self._sink.get('writeBehavior')} {self._sink.get('writeMethod')}".lower()
        if is_upsert and key:
            keys = {"key": key, "write": "merge"} | keys
        elif not keys:
            self.todo(
                f"The copy {'upserted by primary key' if is_upsert else 'added rows'}. This keeps each day's "
                "rows, in an added received_date. To have each row once, set `date`, or `key` and `write: merge`."
            )
        if destination := None if is_file else self._destination(self._output):
            keys["to"] = [destination]
            if keys.get("write") != "truncate" and "key" not in keys:
                self.todo("If the table already has rows, the feed needs `adopt: true`.")
        return ({"table": table if destination else table.rpartition(".")[2]} if table else {}) | keys

    def _export(self, query: str) -> Json:
        query = re.sub(r"N?'\{date:%Y-%m-%d\}'", "$date", "\n".join(query.strip().splitlines()))
        if re.search(r"\$\{|\{date", query):
            self.todo("Replace each {…} in the query with a value, or with $date.", "query")
        keys: Json = {"query": query}
        if destination := self._destination(self._input):
            keys["from"] = destination
        location = self._output.settings.get("location") or {}
        if location.get("fileName"):
            keys["file"] = stores.address(self._output, {}, self.todo)
        else:
            keys["file"] = f"data/exports/{slug(self._scope.owner) or 'export'}.xml"
            self.todo(f"The file of the dataset {self._output.name} is not known.", "file")
        self.todo("If the query reads no feed's table, give the export a `schedule`.")
        return keys

    def _destination(self, dataset: Dataset) -> str | None:
        if not (url := stores.database(dataset)):
            where = f"{dataset.service_name}, a {dataset.service_type}," if dataset.service else f"of {dataset.name}"
            self.todo(f"The database {where} is not carried over, so this uses the built-in warehouse.")
            return None
        name = slug(dataset.service_name) or "database"
        self.destinations[name] = {"type": "sql", "url": url}
        return name


def _plain(table: str) -> str:
    return table.lower().removeprefix("dbo.").removeprefix("public.")
