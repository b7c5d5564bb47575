"""What a cell of text stands for: a number, a date, a time or a label."""
