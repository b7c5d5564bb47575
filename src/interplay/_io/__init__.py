"""Files and frames in; typed columns out."""

from interplay._io.opening import open_table
from interplay._io.sources import Source, read_table

__all__ = ["Source", "open_table", "read_table"]
