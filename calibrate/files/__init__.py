"""One reader or writer a format, and one importer."""
