"""Learners and transformers, on the shared encoder and counting core."""
