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


def rates(measure: str, baseline: float, measured: float, times: float) -> Row:
    found = f"{measured:,.0f}/s, {measured / baseline:.2f} times"
    target = "At least equal" if times == 1 else f"{times} times"
    return Row(measure, f"{baseline:,.{int(baseline < 100)}f}/s", found, target, measured >= times * baseline)


def some(count: int, supply: Iterator[Alert]) -> list[Alert]:
    return list(itertools.islice(supply, count))
