"""Counts and durations of calls, added up over the processes of one server.

Each process counts in memory, and keeps a copy in a file of its own for the others to read.
prometheus_client's files are mapped into memory instead, and on a full disk the kernel kills a
process that touches such a file. Here a failed write is an ordinary error, and is tried again.
"""

import logging
import os
import secrets
import struct
import threading
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

logger = logging.getLogger("relayport.metrics")

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 20, float("inf"))
CHECK_EVERY_SECONDS = 2
WARN_EVERY_SECONDS = 60

# Tool, transport and outcome. No tenant: thousands of them would multiply every series.
Labels = tuple[str, str, str]

# A file is a row of records: the labels' length, the labels, and the figures.
_LENGTH = struct.Struct("=H")
_FIGURES = struct.Struct(f"={len(BUCKETS) + 1}d")


@dataclass
class _Series:
    header: bytes
    offset: int
    figures: list[float]  # The calls in each bucket, then their seconds in all.

    def record(self) -> bytes:
        return self.header + _FIGURES.pack(*self.figures)


class CallCollector(Collector):
    def __init__(self, folder: str | None) -> None:
        self._folder = Path(folder) if folder else None
        self._descriptor: int | None = None
        self.reset_after_fork()

    def reset_after_fork(self) -> None:
        """A forked process must not count its parent's calls, or write to its file."""
        self._close()
        self._lock = threading.Lock()
        self._series: dict[Labels, _Series] = {}
        self._size = 0
        self._name = f"{os.getpid()}-{secrets.token_hex(4)}.calls"
        self._next_check = self._next_warning = 0.0

    def add(self, labels: Labels, seconds: float) -> None:
        with self._lock:
            series = self._series.get(labels) or self._new_series(labels)
            series.figures[bisect_left(BUCKETS, seconds)] += 1
            series.figures[-1] += seconds
            if self._folder:
                self._share(self._folder, series)

    def _new_series(self, labels: Labels) -> _Series:
        text = "\n".join(labels).encode()
        series = _Series(_LENGTH.pack(len(text)) + text, self._size, [0.0] * (len(BUCKETS) + 1))
        self._series[labels] = series
        self._size += len(series.header) + _FIGURES.size
        return series

    def _share(self, folder: Path, series: _Series) -> None:
        now = time.monotonic()
        try:
            if now >= self._next_check:
                self._next_check = now + CHECK_EVERY_SECONDS
                # The file is made again if it could not be written, or has been cleared away.
                if self._descriptor is None or not os.fstat(self._descriptor).st_nlink:
                    self._close()
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self._descriptor = os.open(folder / self._name, os.O_WRONLY | os.O_CREAT, 0o600)
                    self._write(b"".join(each.record() for each in self._series.values()), 0)
            self._write(series.record(), series.offset)
        except OSError as error:
            self._close()
            if now >= self._next_warning:
                self._next_warning = now + WARN_EVERY_SECONDS
                logger.warning("Metrics may leave out this process's calls: %s", error)

    def _write(self, data: bytes, offset: int) -> None:
        # After a short write, the next one raises the reason.
        while data and self._descriptor is not None:
            written = os.pwrite(self._descriptor, data, offset)
            data, offset = data[written:], offset + written

    def _close(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.close(self._descriptor)
            self._descriptor = None

    def collect(self) -> Iterator[Metric]:
        calls: dict[Labels, float] = {}
        by_tool: dict[str, list[float]] = {}
        for labels, figures in self._of_all_processes():
            calls[labels] = calls.get(labels, 0) + sum(figures[:-1])
            so_far = by_tool.get(labels[0], [0.0] * len(figures))
            by_tool[labels[0]] = [a + b for a, b in zip(so_far, figures, strict=True)]
        counter = CounterMetricFamily(
            "relayport_calls", "Tool calls.", labels=["tool", "transport", "outcome"]
        )
        for labels, count in calls.items():
            counter.add_metric(labels, count)
        histogram = HistogramMetricFamily(
            "relayport_call_seconds", "Time to answer a tool call.", labels=["tool"]
        )
        for tool, (*counts, seconds) in by_tool.items():
            buckets = zip(map(floatToGoString, BUCKETS), accumulate(counts), strict=True)
            histogram.add_metric([tool], list(buckets), seconds)
        yield from (counter, histogram)

    def _of_all_processes(self) -> Iterator[tuple[Labels, list[float]]]:
        with self._lock:
            own = [(labels, series.figures.copy()) for labels, series in self._series.items()]
        yield from own
        with suppress(OSError):
            for path in self._folder.glob("*.calls") if self._folder else ():
                if path.name != self._name:
                    yield from _read(path)


def _read(path: Path) -> Iterator[tuple[Labels, list[float]]]:
    """Stops at an incomplete record, which a full disk may leave at the end of the file."""
    with suppress(OSError, ValueError, struct.error):
        data, offset = path.read_bytes(), 0
        while offset < len(data):
            start = offset + _LENGTH.size
            end = start + _LENGTH.unpack_from(data, offset)[0]
            tool, transport, outcome = data[start:end].decode().split("\n")
            yield (tool, transport, outcome), list(_FIGURES.unpack_from(data, end))
            offset = end + _FIGURES.size


CALL_COUNTS = CallCollector(os.environ.get(FOLDER_VARIABLE))
os.register_at_fork(after_in_child=CALL_COUNTS.reset_after_fork)
