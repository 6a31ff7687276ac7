"""Ctrl-C, put off until the chains are between batches and their draws are safe."""

from __future__ import annotations

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

GRACE_SECONDS = 0.7  # after which a batch is abandoned, as it is at a second Ctrl-C


class Interrupts:
    """Within it, Ctrl-C only sets `asked`, however often it is pressed.

    A program that handles the signal itself, or runs chains in another thread, is left alone.
    """

    def __init__(self) -> None:
        self.asked = self._installed = self._impatient = False
        self._timer = threading.Timer(GRACE_SECONDS, _thread.interrupt_main)

    def __enter__(self) -> Self:
        usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if usual and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, self._handle)
            self._installed = True
        return self

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """For work that is broken off if it does not soon heed `asked`."""
        self._impatient = True
        try:
            yield
        finally:
            self._impatient = False
            self._timer.cancel()
            if self._timer.is_alive():
                self._timer.join()

    def _handle(self, *_: object) -> None:
        again, self.asked = self.asked, True
        if self._impatient and again:
            self._impatient = False
            raise KeyboardInterrupt
        if self._impatient:
            self._timer.start()

    def __exit__(self, *_: object) -> None:
        if self._installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)
