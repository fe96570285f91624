"""Ctrl-C and SIGTERM end a command within two seconds, whatever it is doing.

Both raise KeyboardInterrupt, so that jobs are handed back and workers stopped. But Python raises nothing
while a library computes, some libraries swallow the exception, and tidying up can hang on a server that is
gone. So a thread ends the process if it is still there a moment later, which is as safe as a crash.
"""

import os
import signal
import socket
import sys
import threading
import time
from types import FrameType

_GRACE_SECONDS = 1.4
_SIGNALS = (signal.SIGINT, signal.SIGTERM)  # SIGTERM is how schedulers pre-empt a job
_SHOW_CURSOR = "\x1b[?25h"  # which a progress bar hides


class Interruption:
    """The signal that ends a command.

    Attributes:
        signal: The number of the first that came, if any has.
        advice: What to tell the user after "Interrupted."
        may_raise: Whether the next one raises KeyboardInterrupt.
    """

    def __init__(self) -> None:
        self.signal: int | None = None
        self.advice = ""
        self.may_raise = True
        self._unannounced = threading.Lock()

    def listen(self) -> None:
        """Take charge of the signals, and start the thread that enforces them."""
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as a shell leaves it for a background job
                signal.signal(number, self._raise_once)
        threading.Thread(target=self._enforce, daemon=True).start()

    def announce(self) -> int:
        """Say, only once, that the command was interrupted, and return its exit status."""
        if self._unannounced.acquire(blocking=False):
            print(f"\nInterrupted.{self.advice}", file=sys.stderr, flush=True)
        return 128 + (self.signal or signal.SIGINT)

    def _raise_once(self, number: int, _frame: FrameType | None) -> None:
        """A second Ctrl-C would break off the tidying up."""
        self.signal = self.signal or number
        if self.may_raise:
            self.may_raise = False
            sys.unraisablehook = lambda _swallowed: None
            raise KeyboardInterrupt

    def _enforce(self) -> None:
        number = None
        while number not in _SIGNALS:
            number = self._alarm.recv(1)[0]
        assert number is not None
        self.signal = self.signal or number
        time.sleep(_GRACE_SECONDS)
        try:
            if os.isatty(2):
                os.write(2, _SHOW_CURSOR.encode())
            self.announce()
        finally:
            os._exit(128 + self.signal)
