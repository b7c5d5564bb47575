"""Scan, test, rank and cluster, giving plain result data."""
