"""Which columns to keep, and what dropping the others costs on held-out rows."""
