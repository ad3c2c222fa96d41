"""A progress bar over the passes of one fit."""

import sys
import time
import warnings
from typing import Any

# Quicker fits need no bar, and so never pay for importing tqdm.
QUIET_SECONDS = 2.0


class Progress:
    def __init__(self, show: bool | None = False, name: str = "robust_mean") -> None:
        self._name = name
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        delay = 0.0 if show else QUIET_SECONDS if show is None and watched else float("inf")
        self._appear_at = time.monotonic() + delay
        self._bar: Any = None
        self._unit = ""
        self._passes = self._total = self._done = 0

    def start_pass(self, rows: int, unit: str = " rows") -> None:
        self._passes = self._passes + 1
        self._total = rows
        self._done = 0
        self._unit = unit
        if self._bar is not None:
            self._bar.set_description(self._title(), refresh=False)
            self._bar.reset(rows)

    def advance(self, rows: int) -> None:
        self._done = min(self._done + rows, self._total)
        if self._bar is None and time.monotonic() >= self._appear_at:
            with warnings.catch_warnings(action="ignore"):  # a notebook without widgets gets a text bar
                from tqdm.auto import tqdm

            self._bar = tqdm(desc=self._title(), total=self._total, unit=self._unit, unit_scale=True, leave=False)
        if self._bar is not None:
            self._bar.update(self._done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _title(self) -> str:
        return f"{self._name}, pass {self._passes}"
