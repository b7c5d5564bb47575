"""The terms that a user's own model lacks."""
