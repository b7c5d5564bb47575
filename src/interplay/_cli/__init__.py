"""Arguments in; text out.

``--help`` loads every command's module, so these import NumPy, pandas and the library's layers only inside
the functions that need them. ``summary``, ``compiling`` and ``demo_data`` are imported that way too.
"""
