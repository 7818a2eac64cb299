"""Where tasks run: this machine's cores, or a Dask cluster."""

import logging
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager

from sdr_sense.errors import InputError, SenseError

log = logging.getLogger(__name__)

_CONNECT_S = 10
_IDLE_S = 60  # a worker with nothing to do ends by itself, even if its parent was killed


@contextmanager
def local_workers(count: int | None = None, tasks: int | None = None) -> Iterator[Executor | None]:
    """Processes on this machine: one a core by default, but no more than `tasks`. None if one would do.

    loky, unlike the standard pool, can send them a class from a script, and needs no `__main__` guard.
    """
    import loky

    count = count or loky.cpu_count()
    if (count := min(count, tasks or count)) == 1:
        yield None
        return
    # Ctrl-C is the parent's to handle.
    pool = loky.ProcessPoolExecutor(
        count, timeout=_IDLE_S, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield pool
    except BrokenExecutor as error:
        raise SenseError("a worker process died, perhaps for lack of memory; try --workers 1") from error
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def dask_workers(address: str) -> Iterator[Executor]:
    """The workers of a running Dask scheduler. Each needs this version of sdr-sense installed."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--dask needs Dask; install it with: pip install 'sdr-sense[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}); give it as tcp://HOST:PORT") from None
    with client:
        if not client.nthreads():
            log.info("The scheduler at %s has no workers yet; waiting for one.", address)
        try:
            yield client.get_executor(pure=False)
        except (CancelledError, KilledWorker, ImportError) as error:
            raise SenseError(
                f"the Dask cluster could not finish ({type(error).__name__}); check that its scheduler is running, "
                "and that every worker has this version of sdr-sense"
            ) from error
