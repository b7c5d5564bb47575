"""Codes in; count tables and a shortlist of tuples out."""
