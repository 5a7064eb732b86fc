"""Results that are computed once, however many threads ask for them."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from bandwise.core.cores import holding

P = ParamSpec("P")
R = TypeVar("R")


def shared(size: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Keep a function's last `size` results. Threads that ask for the same one compute it once.

    Arguments are told apart by `repr`, so scenarios may be among them.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        entries: OrderedDict[str, tuple[threading.Lock, list[Any]]] = OrderedDict()
        looking_up = threading.Lock()

        @functools.wraps(function)
        def once(*args: P.args, **kwargs: P.kwargs) -> R:
            key = repr((args, kwargs))
            with looking_up:
                computing, found = entries.setdefault(key, (threading.Lock(), []))
                entries.move_to_end(key)
                if len(entries) > size:
                    entries.popitem(last=False)
            with holding(computing):
                if not found:
                    found.append(function(*args, **kwargs))
            result: R = found[0]
            return result

        return once

    return decorate
