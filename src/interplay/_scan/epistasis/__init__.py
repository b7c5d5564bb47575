"""The scan of a fileset: pairs of SNPs, tested beside sex, ancestry, relatives and linkage."""
