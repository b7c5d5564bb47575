"""Plain data in; figures, pages and sentences out."""
