"""The search for joins that help a classifier (chapter 8 of the thesis)."""
