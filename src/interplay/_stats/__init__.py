"""Count tables in; measures, chance corrections and tests out."""
