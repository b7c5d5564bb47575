"""Result data in; one offline page out.

`frame` and `svg`, with ``base.html`` and ``page.css``, serve any page. `model` is the report of a
fitted model, and the rest is that of `analyze`.
"""

from interplay._render.pages.page import notebook_view, render

__all__ = ["notebook_view", "render"]
