"""Reads tables as people save them, and writes tables that spreadsheets show as text."""

from madjax.tables.grid import column_key
from madjax.tables.reading import find_table, load_table, read_table
from madjax.tables.table import Table
from madjax.tables.writing import write_table

__all__ = ["Table", "column_key", "find_table", "load_table", "read_table", "write_table"]
