"""Ctrl-C, put off until the chains are between batches, so that the run can go on later."""

from __future__ import annotations

import _thread
import signal
import threading
from typing import Self

GRACE_SECONDS = 0.7  # after which a batch is abandoned, as it is at a second Ctrl-C


class Interrupts:
    """A program that handles the signal itself, or runs chains in another thread, is left alone."""

    def __init__(self) -> None:
        self.asked = self._installed = False
        self._timer = threading.Timer(GRACE_SECONDS, _thread.interrupt_main)

    def __enter__(self) -> Self:
        usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if usual and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, self._handle)
            self._installed = True
        return self

    def _handle(self, *_: object) -> None:
        if not self.asked:
            self.asked = True
            self._timer.start()
        elif self._installed:
            raise KeyboardInterrupt

    def __exit__(self, *_: object) -> None:
        installed, self._installed = self._installed, False
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)
