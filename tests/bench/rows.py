"""Prints the table of docs/performance.md. `tests/bench/run` prepares the machine and calls this."""

import argparse
import itertools
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import applications

import alerts
import baselines
import load
from processes import wait_until
from product import Gateway, Product

CONNECTIONS = 32
# Time for the pool to replace the container that an alert has used.
REFILL_SECONDS = 0.5
MOST_MEGABYTES = 150
# How much longer an alert may take at ten times the backlog, for that time to count as flat.
FLAT = 1.5
FRESH_TWIN_MS = 5000
LISTED_JOBS = 100_000
# A filter that matches nothing must read the most.
LISTS = (
    "/",
    "/jobs",
    "/jobs?order=urgent",
    "/jobs?q=shop",
    "/jobs?q=nowhere",
    "/jobs?verdict=SANDBOX_ERROR&class=xss",
    "/v1/jobs?q=nowhere",
    "/v1/jobs?q=nowhere&order=urgent",
    "/v1/jobs?class=xss",
    "/v1/campaigns",
    "/tuning",
    "/audit",
)


class Row(NamedTuple):
    measure: str
    baseline: str
    measured: str
    target: str
    is_met: bool


def some(count: int) -> list[alerts.Alert]:
    return list(itertools.islice(alerts.distinct(), count))


def rates(measure: str, baseline: float, measured: float, times: int) -> Row:
    found = f"{measured:,.0f}/s, {measured / baseline:.2f} times"
    target = "At least equal" if times == 1 else f"{times} times"
    return Row(measure, f"{baseline:,.{int(baseline < 100)}f}/s", found, target, measured >= times * baseline)


def latency(product: Product) -> Iterator[Row]:
    baseline = statistics.median(baselines.network_and_two_containers(product.image) for _ in range(9))
    seconds = []
    with product.gateway() as gateway:
        for alert in some(41):
            time.sleep(REFILL_SECONDS)
            seconds.append(1 / load.send(gateway.port, [gateway.signed(alert, "?wait=30")], 1).rate_of(200))
    median = statistics.median(seconds)
    found = f"{median * 1000:.0f} ms, {baseline / median:.0f} times faster (slowest {max(seconds) * 1000:.0f} ms)"
    measure = "Signed webhook to verdict, Docker, pool warm, median"
    yield Row(measure, f"{baseline * 1000:,.0f} ms", found, "20 times faster", baseline >= 20 * median)


def docker(product: Product) -> Iterator[Row]:
    started, runs = time.perf_counter(), 20
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(baselines.network_and_two_containers, [product.image] * runs))
    baseline = runs / (time.perf_counter() - started)
    mixed = some(2000)
    with product.gateway() as gateway:
        requests = [gateway.signed(alert) for alert in mixed]
        started = time.perf_counter()
        load.send(gateway.port, requests, CONNECTIONS).rate_of(202)
        wait_until("all are judged", lambda: gateway.metric("verdicts_total") >= len(mixed))
        measured = len(mixed) / (time.perf_counter() - started)
    yield rates("Distinct mixed alerts, webhook to verdict, Docker", baseline, measured, 50)
    yield rates("The same through `verify`", baseline, product.verify_rate(mixed, "docker"), 50)


def intake(product: Product) -> Iterator[Row]:
    mixed = some(20_000)
    baseline = baselines.webhook_rate(mixed, CONNECTIONS, product.folder)
    for measure, role in (
        (f"Signed alerts durably stored, {CONNECTIONS} connections, worker running", "--backend=docker"),
        ("The same with no worker", "--no-worker"),
    ):
        with product.gateway(role) as gateway:
            measured = load.send(gateway.port, [gateway.signed(alert) for alert in mixed], CONNECTIONS).rate_of(202)
        yield rates(measure, baseline, measured, 1)


def embedded(product: Product) -> Iterator[Row]:
    mixed = some(5000)
    baseline = baselines.core_rule_set_rate(mixed, CONNECTIONS, product.folder)
    yield rates("Distinct mixed alerts, `verify`, embedded", baseline, product.verify_rate(mixed, "embedded"), 1)


def backlog(product: Product) -> Iterator[Row]:
    supply = alerts.distinct()
    with product.gateway() as gateway:
        few, many = (_under_backlog(gateway, supply, queued) for queued in (20_000, 200_000))
    both = "with 20,000 and 200,000 queued"
    found = f"{few[0]:.0f} and {many[0]:.0f} MB"
    yield Row(f"Gateway's peak memory, {both}", "", found, f"Under {MOST_MEGABYTES} MB", many[0] < MOST_MEGABYTES)
    for step, before, after in zip(("store", "judge"), few[1:], many[1:], strict=True):
        found = f"{before * 1000:.2f} and {after * 1000:.2f} ms"
        yield Row(f"Time to {step} an alert, {both}", "", found, "Flat", after <= FLAT * before)


def _under_backlog(gateway: Gateway, supply: Iterator[alerts.Alert], queued: int) -> tuple[float, float, float]:
    """Peak megabytes so far, and the seconds that one more alert takes to store and to judge."""
    while (lacking := queued - gateway.metric("queue_jobs")) > 0:
        groups = [gateway.signed(list(itertools.islice(supply, 100))) for _ in range(min(lacking // 100 + 10, 200))]
        load.send(gateway.port, groups, 4).rate_of(202)
    requests = [gateway.signed(alert) for alert in itertools.islice(supply, 4000)]
    to_store = 1 / load.send(gateway.port, requests, CONNECTIONS).rate_of(202)

    def after(more: int) -> tuple[int, float]:
        """Verdicts are committed in groups, so the clock is read just as one lands."""
        wanted = gateway.metric("verdicts_total") + more
        wait_until("more are judged", lambda: gateway.metric("verdicts_total") >= wanted)
        return gateway.metric("verdicts_total"), time.perf_counter()

    (first, started), (last, ended) = after(1), after(1000)
    return gateway.peak_megabytes(), to_store, (ended - started) / (last - first)


def lists(product: Product) -> Iterator[Row]:
    supply = alerts.repeated()
    with product.gateway() as gateway:
        for _ in range(LISTED_JOBS // 10_000):
            groups = [gateway.signed(list(itertools.islice(supply, 100))) for _ in range(100)]
            load.send(gateway.port, groups, 4).rate_of(202)
        wait_until("all are judged", lambda: gateway.metric("verdicts_total") >= LISTED_JOBS)

        def seconds(page: str) -> float:
            return statistics.median(timeit.repeat(lambda: gateway.get(page), number=1, repeat=7))

        times = {page: seconds(page) for page in LISTS}
    slowest = max(times, key=times.__getitem__)
    found = f"{times[slowest] * 1000:.0f} ms (`{slowest}`); median {statistics.median(times.values()) * 1000:.0f} ms"
    yield Row(f"Slowest of {len(LISTS)} lists, {LISTED_JOBS:,} jobs", "", found, "Under 100 ms", times[slowest] < 0.1)


def twin(product: Product) -> Iterator[Row]:
    small, wordpress = applications.small(), applications.wordpress()
    for name, application, most_ms in (("PHP and MariaDB", small, 50), ("WordPress", wordpress, 1000)):
        ms = applications.times(product, application)
        found = f"{ms.pair:,.0f} ms, of which {ms.sending:,.0f} to send both"
        yield Row(
            f"Control and attack on a running twin, {name}", "", found, f"Under {most_ms:,} ms", ms.pair < most_ms
        )
        found = f"{ms.fresh / 1000:.1f} s; {ms.restart / 1000:.1f} s to restart it between alerts"
        yield Row(f"A fresh twin, {name}", "", found, "Under 5 s", ms.fresh < FRESH_TWIN_MS)


ROWS: list[Callable[[Product], Iterator[Row]]] = [latency, docker, intake, embedded, backlog, lists, twin]


def main() -> None:
    by_name = {measure.__name__: measure for measure in ROWS}
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--executable", "--image", "--folder"):
        parser.add_argument(option, required=True)
    parser.add_argument("rows", nargs="*", default=list(by_name), help=f"any of: {', '.join(by_name)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(by_name):
        parser.error(f"there is no row {', '.join(unknown)}")

    print("| Measure | Baseline | SentinelSandbox | Target | |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        product = Product(arguments.executable, arguments.image, Path(folder))
        for name in arguments.rows:
            for *cells, is_met in by_name[name](product):
                print(f"| {' | '.join(map(str, cells))} | {'Met' if is_met else '**Missed**'} |", flush=True)


if __name__ == "__main__":
    main()
