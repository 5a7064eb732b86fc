"""What `sweep` and `fleet` both need of a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any

from bandwise.core.errors import InputError, import_extra
from bandwise.core.progress import note

_CONNECT_S = 4


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, if there is an address."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "cluster")
    if not address.strip():
        raise InputError("--cluster is empty. Give the scheduler's address, as `dask scheduler` prints it.")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` printed."
        ) from error
    with client:
        if not client.nthreads():
            note("The scheduler has no workers yet. Waiting for them.")
        yield client


def require_version(wanted: str) -> None:
    """On a worker: refuse a job that another version sent."""
    if (version := metadata.version("bandwise")) != wanted:
        raise InputError(f"A worker has bandwise {version}, and this machine {wanted}. Install the same.")
