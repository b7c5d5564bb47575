"""What the rows are worth as evidence.

A row's copies say no more than the row does, unless the table's cells show them to be separate observations.
That one rule serves weights, copied rows, oversampling and the rows of one person. `weigh.py` applies it.
"""
