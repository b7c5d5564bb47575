"""The public calls and their results: arguments in, results out."""
