"""The FILE of a command that takes a table or a PLINK fileset."""

import interplay
from interplay._cli.arguments import is_fileset
from interplay._cli.options import Genetics, Reading, refuse_given


def open_source(file: str, reading: Reading, genetics: Genetics) -> object:
    if is_fileset(file):
        refuse_given(reading, Reading(), f"does not apply to the PLINK fileset {file!r}")
        return interplay.read_plink(file, **genetics.keywords())
    refuse_given(genetics, Genetics(), f"is for a PLINK fileset, and {file!r} is no .bed file")
    return interplay.read_table(file, **reading.keywords())
