"""The switch function: a trigger column chooses among naive Bayes models (section 4.4.3)."""
