"""Files and frames in; typed columns out."""

from interplay._io.sources import Source, open_table, read_table

__all__ = ["Source", "open_table", "read_table"]
