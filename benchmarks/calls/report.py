"""A Markdown table of the results, and a bar chart for the terminal."""

import operator
from typing import NamedTuple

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
        wanted = met = ""
        if self.target:
            comparison, bound = self.target
            wanted = f"{comparison} {bound}"
            met = "yes" if COMPARISONS[comparison](self.value, bound) else "NO"
        return self.measure, f"{shown} {self.unit}".strip(), self.detail, wanted, met


def table(results):
    rows = [("Measure", "Result", "Detail", "Target", "Met"), ["---"] * 5]
    return "\n".join(f"| {' | '.join(row)} |" for row in (*rows, *map(Result.cells, results)))


def chart(rates):
    width, longest = max(map(len, rates)), max(rates.values())
    return "\n".join(
        f"{name:<{width}} {'█' * round(BAR_WIDTH * rate / longest)} {rate:.0f}"
        for name, rate in rates.items()
    )
