"""Blocking work that may never return."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


async def in_own_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Unlike `asyncio.to_thread`, it cannot fill a shared pool, and Ctrl-C does not wait for it."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(function(*args, **kwargs))
        except (SystemExit, StopIteration) as error:  # a future cannot carry these
            result.set_exception(RuntimeError(repr(error)))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(result)
