"""Reading users' tables (CSV, TSV, Parquet, Feather, JSON and xlsx), with their usual quirks."""

from fairpipe.tables.categories import MISSING, Categories, joined_groups
from fairpipe.tables.files import refuse_overwriting
from fairpipe.tables.options import DEFAULT_OPTIONS, ReadOptions
from fairpipe.tables.reading import Table, TableReader, read_table

__all__ = [
    "DEFAULT_OPTIONS",
    "MISSING",
    "Categories",
    "ReadOptions",
    "Table",
    "TableReader",
    "joined_groups",
    "read_table",
    "refuse_overwriting",
]
