"""The `analyze` call and its result."""
