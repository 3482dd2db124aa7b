"""Ways to a first feeds.yaml: from a document, or from Data Factory."""
