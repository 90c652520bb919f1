"""A rate limit that threads share."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable


class Limiter:
    """A token bucket that serves callers in their order."""

    def __init__(self, rate: float, burst: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate, self._burst, self._clock = rate, burst, clock
        self._tokens, self._counted = float(burst), clock()
        self._lock = threading.Lock()

    def reserve(self) -> float:
        """Takes a token, and returns the seconds until it may be used."""
        with self._lock:
            now = self._clock()
            self._tokens = min(self._burst, self._tokens + (now - self._counted) * self._rate) - 1
            self._counted = now
            return max(0.0, -self._tokens / self._rate)
