"""Fitted models to and from versioned JSON."""
