"""Plain data in; figures out.

A ``draw_*`` function fills a `Sheet`. The user gets its `captioned` figure, and a page its SVG.
"""
