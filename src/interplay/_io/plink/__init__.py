"""PLINK filesets and their phenotypes."""
