"""feeds.yaml: its models, its presets, and errors that name their line."""

from feed_assets.config.destination import DestinationConfig
from feed_assets.config.env import expand
from feed_assets.config.export import Export, XmlOptions
from feed_assets.config.feed import Feed
from feed_assets.config.loading import load_project, validate
from feed_assets.config.mapping import Column, ColumnType, Mapping
from feed_assets.config.project import Project
from feed_assets.config.source import History, Http

__all__ = [
    "Column",
    "ColumnType",
    "DestinationConfig",
    "Export",
    "Feed",
    "History",
    "Http",
    "Mapping",
    "Project",
    "XmlOptions",
    "expand",
    "load_project",
    "validate",
]
