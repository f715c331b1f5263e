"""A command's independent work, in a forked process on another core.

Only a command may fork, within `forking_allowed`. For a node or a user's program, the same work is done in place.
Such work changes nothing but files, and must not use a journal or a network that is open already.
"""

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_ALLOWED = ContextVar("forking_allowed", default=False)


@contextmanager
def forking_allowed() -> Iterator[None]:
    token = _ALLOWED.set(True)
    try:
        yield
    finally:
        _ALLOWED.reset(token)


@contextmanager
def started[Result](job: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Gives a function that waits for the job's result. Where it cannot fork, the job is done before the block."""

    def finished() -> Callable[[], Result]:
        result = job()
        return lambda: result

    with prepared(finished) if _can_fork() else nullcontext(finished()) as wait:
        yield wait


@contextmanager
def prepared[**Arguments, Result](
    prepare: Callable[[], Callable[Arguments, Result]],
) -> Iterator[Callable[Arguments, Result]]:
    """For a job whose last step needs what the block works out. Gives that step, to be called once.

    Where it cannot fork, or the other process fails in any way, that call does the whole job and raises any error.
    """
    with _forked(prepare) if _can_fork() else nullcontext() as connection:

        def finish(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
            if connection:
                with suppress(EOFError, OSError):
                    connection.send((arguments, named))
                    return connection.recv()
            return prepare()(*arguments, **named)

        yield finish


def _can_fork() -> bool:
    """A lock that another thread holds, or one of torch's, would stay locked in the copy."""
    alone = threading.active_count() == 1 and "torch" not in sys.modules
    return _ALLOWED.get() and alone and sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1


@contextmanager
def _forked(prepare: Callable[[], Callable]) -> Iterator["Connection"]:
    """Each process keeps to half the cores meanwhile, since BLAS threads that wait for one spin."""
    from multiprocessing.connection import Pipe
    from signal import SIGKILL

    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()
    threads = min([len(os.sched_getaffinity(0)) // 2, *(pool["num_threads"] for pool in pools.info())])
    ours, theirs = Pipe()
    with ours, pools.limit(limits=threads):
        child = None
        with theirs, suppress(OSError):  # with no room for another process, the pipe is simply closed
            child = os.fork()
            if not child:
                ours.close()
                _serve(prepare, theirs)
        try:
            yield ours
        finally:
            if child:
                os.kill(child, SIGKILL)
                os.waitpid(child, 0)


def _serve(prepare: Callable[[], Callable], connection: "Connection") -> None:
    """It never returns, so that none of the parent's cleaning up runs twice."""
    try:
        gc.freeze()  # the parent's garbage may own threads, which are not here to be joined
        _ALLOWED.set(False)
        finish = prepare()
        arguments, named = connection.recv()
        connection.send(finish(*arguments, **named))
    finally:
        os._exit(0)
