"""A reader for each kind of file. `clickrank.log.sources` chooses among them by a file's content."""
