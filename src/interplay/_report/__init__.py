"""Result data in; one offline page out."""

from interplay._report.page import notebook_view, render

__all__ = ["notebook_view", "render"]
