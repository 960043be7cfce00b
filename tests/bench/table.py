"""One row of the benchmark's table."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from alerts import Alert

CONNECTIONS = 32


class Row(NamedTuple):
    measure: str
    baseline: str
    measured: str
    target: str
    is_met: bool

    def as_markdown(self) -> str:
        """A row with no target is neither met nor missed."""
        outcome = ""
        if self.target:
            outcome = "Met" if self.is_met else "**Missed**"
        return f"| {self.measure} | {self.baseline} | {self.measured} | {self.target} | {outcome} |"


def rates(measure: str, baseline: float, measured: float, times: float) -> Row:
    found = f"{measured:,.0f}/s, {measured / baseline:.2f} times"
    target = "At least equal" if times == 1 else f"{times} times"
    return Row(measure, f"{baseline:,.{int(baseline < 100)}f}/s", found, target, measured >= times * baseline)


def some(count: int, supply: Iterator[Alert]) -> list[Alert]:
    return list(itertools.islice(supply, count))
