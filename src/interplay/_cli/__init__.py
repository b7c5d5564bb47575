"""Arguments in; text out."""
