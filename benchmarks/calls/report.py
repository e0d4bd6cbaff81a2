"""A Markdown table of the results, and a bar chart for the terminal."""

import operator
from typing import NamedTuple

from benchmarks.measuring import heading, met, row

BAR_WIDTH = 50
COMPARISONS = {"at least": operator.ge, "under": operator.lt, "at most": operator.le}


class Result(NamedTuple):
    measure: str
    value: float
    unit: str = ""
    detail: str = ""
    target: tuple[str, float] | None = None

    def cells(self):
        shown = f"{self.value:.2f}" if self.value < 10 and self.value % 1 else f"{self.value:.0f}"
        wanted = verdict = ""
        if self.target:
            comparison, bound = self.target
            wanted = f"{comparison} {bound}"
            verdict = met(COMPARISONS[comparison](self.value, bound))
        return self.measure, f"{shown} {self.unit}".strip(), self.detail, wanted, verdict


def print_table(results):
    heading("Measure", "Result", "Detail", "Target", "Met")
    for result in results:
        row(*result.cells())


def chart(rates):
    width, longest = max(map(len, rates)), max(rates.values())
    return "\n".join(
        f"{name:<{width}} {'█' * round(BAR_WIDTH * rate / longest)} {rate:.0f}"
        for name, rate in rates.items()
    )
