"""Arguments in; text out.

``--help`` loads every command's module, so these import NumPy, pandas and the library's layers only inside
the functions that need them. The modules here that need those at the top, such as ``summary`` and
``examples``, are imported that way too.
"""
