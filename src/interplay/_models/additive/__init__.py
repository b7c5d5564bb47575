"""The additive model: a link function of a sum of look-up tables, each over one to four columns."""
