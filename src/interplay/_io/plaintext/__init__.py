"""Tables written as text: delimited, ARFF and Orange files."""
