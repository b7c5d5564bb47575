"""The thesis's probes: an encoded table in, a frame of scores out."""
