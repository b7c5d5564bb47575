"""Typed columns in; small integer codes out."""
