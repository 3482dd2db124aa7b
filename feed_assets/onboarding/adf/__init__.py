"""Translate Azure Data Factory's JSON into feeds and exports."""
