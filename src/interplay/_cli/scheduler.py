"""``--scheduler``: a connection to the user's Dask cluster, for the length of a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from interplay._errors import InputError

_PATIENCE = 5  # seconds


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Give a client of the scheduler at `address`, or None where there is no address."""
    if address is None:
        yield None
        return
    remedy = "Give the address that 'dask scheduler' printed, such as tcp://127.0.0.1:8786."
    if not address.strip():  # An unset shell variable must not mean Dask's default.
        raise InputError(f"--scheduler is empty. {remedy}")
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Run: pip install 'interplay[dask]'") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except OSError:
        raise InputError(
            f"No Dask scheduler answered at {address!r} within {_PATIENCE} s. {remedy}"
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Cannot use --scheduler {address!r}: {error}. {remedy}") from None
    try:
        yield client
    finally:
        client.close()
