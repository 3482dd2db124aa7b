"""An export: a query, a file, and the shape of its XML."""

from pydantic import Field

from feed_assets.config.fields import Model, TimeZone


class XmlOptions(Model):
    """The shape of an XML file."""

    row: str = Field("row", description='The name of each row\'s element. `""` is none.')
    root: str | None = Field("rows", description="The name of the root element. `null` gives a fragment.")


class Export(XmlOptions):
    """A query whose result is written as XML."""

    query: str = Field(description="SQL in the source's dialect. `$date` is the partition's date.")
    source: str = Field("warehouse", alias="from", description="The destination to query.")
    file: str = Field(description="A path or fsspec URL. With `{date}`, one file a day.")
    schedule: str | None = Field(None, description="A cron line, for a query that reads no feed.")
    timezone: TimeZone = Field("UTC", description="The time zone of `schedule`.")

    @property
    def daily(self) -> bool:
        return "{date" in self.file
