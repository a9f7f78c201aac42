"""Progress as log lines, which stay legible when jobs share a terminal or write to a file."""

import logging
import time

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(self, unit: str, total: int, done: int = 0) -> None:
        self.unit, self.total, self.done_at_start = unit, total, done
        self.started = self.last_line = time.monotonic()

    def update(self, done: int, detail: str = "") -> None:
        now = time.monotonic()
        if now - self.last_line < SECONDS_BETWEEN_LINES or done == self.done_at_start:
            return
        self.last_line = now
        left = (now - self.started) * (self.total - done) / (done - self.done_at_start)
        line = f"{done:,} of {self.total:,} {self.unit}, {duration(left)} left"
        log.info("%s", f"{line}; {detail}" if detail else line)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
