"""Run plugins side by side, so that one pass over the data answers all their reductions.

Each plugin has a thread. One that asks for a reduction waits. When none is left running, all the
pending reductions are computed together, and the plugins go on.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

_MOST_THREADS = 256

Answer = Callable[[list[Any]], list[Any]]
"""Requests to their answers. An answer that is an exception is raised in the plugin that asked."""


class _Abandoned(BaseException):
    """Unwinds the waiting plugins when a pass fails or is interrupted."""


class Lockstep:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._paused = threading.Semaphore(0)
        self._pending: list[tuple[Any, Future[Any]]] = []
        self._own = threading.local()

    def ask(self, request: Any) -> Any:
        """Called by a plugin: wait for the next pass."""
        if not getattr(self._own, "in_step", False):
            raise RuntimeError(
                "A partitioned bundle can be read only from the plugin's own thread."
            )
        future: Future[Any] = Future()
        self._pending.append((request, future))
        self._paused.release()
        return future.result()

    def run(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        results: list[Future[Any]] = [Future() for _ in tasks]
        try:
            for start in range(0, len(tasks), _MOST_THREADS):
                for at in range(start, min(start + _MOST_THREADS, len(tasks))):
                    threading.Thread(
                        target=self._work, args=(tasks[at], results[at]), daemon=True
                    ).start()
                    self._paused.acquire()
                while self._pending:
                    self._step()
        finally:
            for _, future in self._pending:
                if not future.done():
                    future.set_exception(_Abandoned())
        return [result.result() for result in results]

    def _step(self) -> None:
        """One pass. The plugins then go on one at a time, so they never race each other."""
        asked = list(self._pending)
        for (_, future), answer in zip(asked, self._answer([r for r, _ in asked]), strict=True):
            (future.set_exception if isinstance(answer, Exception) else future.set_result)(answer)
            self._paused.acquire()
        del self._pending[: len(asked)]

    def _work(self, task: Callable[[], Any], result: Future[Any]) -> None:
        self._own.in_step = True
        try:
            with np.errstate(all="ignore"):
                result.set_result(task())
        except BaseException as error:
            result.set_exception(error)
        finally:
            self._paused.release()
