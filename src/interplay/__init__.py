"""Find the columns of a table that matter together, or say the same thing."""
