"""Prints the table of docs/performance.md. `tests/bench/run` prepares the machine and calls this."""

import argparse
import sqlite3
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import alerts
import applications
import baselines
import fairness
import load
from processes import wait_until
from product import Connector, Gateway, Product
from siem import slow_siem
from table import CONNECTIONS, Row, rates, some
from virtual_machine import machine

# Time for the pool to replace the container that an alert has used.
REFILL_SECONDS = 0.5
MOST_MEGABYTES = 150
MOST_DISK_BYTES = 3000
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


def latency(product: Product) -> Iterator[Row]:
    baseline = statistics.median(baselines.network_and_two_containers(product.image) for _ in range(9))
    seconds = []
    with product.gateway() as gateway:
        waf = gateway.add_connector("waf")
        for alert in some(41, alerts.mixed()):
            time.sleep(REFILL_SECONDS)
            seconds.append(gateway.seconds_to_verdict(waf, alert))
    median = statistics.median(seconds)
    found = f"{median * 1000:.0f} ms, {baseline / median:.0f} times faster (slowest {max(seconds) * 1000:.0f} ms)"
    measure = "Signed webhook to verdict, Docker, pool warm, median"
    yield Row(measure, f"{baseline * 1000:,.0f} ms", found, "50 times faster", baseline >= 50 * median)


def legitimate(product: Product) -> Iterator[Row]:
    sent = some(6000, alerts.legitimate())
    baseline = baselines.core_rule_set_rate(sent, CONNECTIONS, product.folder)
    yield rates("Legitimate alerts, `verify`, Docker", baseline, product.verify_rate(sent, "docker"), 1)
    with product.gateway() as gateway:
        measured = _judging_rate(gateway, gateway.add_connector("waf"), sent)
    yield rates("The same, webhook to verdict", baseline, measured, 1)


def docker(product: Product) -> Iterator[Row]:
    started, runs = time.perf_counter(), 20
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(baselines.network_and_two_containers, [product.image] * runs))
    baseline = runs / (time.perf_counter() - started)
    supply = alerts.mixed()
    with product.gateway() as gateway:
        waf = gateway.add_connector("waf")
        # The first alerts hold every case, so the later ones bring no attack that is new.
        for measure in ("Distinct mixed alerts, webhook to verdict, Docker", "The same, once each attack is known"):
            yield rates(measure, baseline, _judging_rate(gateway, waf, some(2000, supply)), 100)


def _judging_rate(gateway: Gateway, waf: Connector, sent: list[alerts.Alert]) -> float:
    requests = [waf.signed(alert) for alert in sent]
    judged = gateway.metric("verdicts_total")
    started = time.perf_counter()
    load.send(gateway.port, requests, CONNECTIONS).rate_of(202)
    gateway.wait_for_verdicts(judged + len(sent))
    return len(sent) / (time.perf_counter() - started)


def intake(product: Product) -> Iterator[Row]:
    sent = some(15_000, alerts.mixed())
    baseline = baselines.webhook_rate(sent, CONNECTIONS, product.folder)
    for measure, role in (
        (f"Signed alerts durably stored, {CONNECTIONS} connections, worker running", "--backend=docker"),
        ("The same with no worker", "--no-worker"),
    ):
        with product.gateway(role) as gateway:
            waf = gateway.add_connector("waf")
            measured = load.send(gateway.port, [waf.signed(alert) for alert in sent], CONNECTIONS).rate_of(202)
        yield rates(measure, baseline, measured, 1)


def embedded(product: Product) -> Iterator[Row]:
    sent = some(5000, alerts.mixed())
    baseline = baselines.core_rule_set_rate(sent, CONNECTIONS, product.folder)
    yield rates("Distinct mixed alerts, `verify`, embedded", baseline, product.verify_rate(sent, "embedded"), 1)


def deliveries(product: Product) -> Iterator[Row]:
    secret = "whsec_" + "A" * 32
    for kind, settings, count, least in (("splunk_hec", "token", 3000, 100), ("webhook", "secret", 500, 25)):
        with slow_siem() as siem, product.gateway("--backend=embedded") as gateway:
            waf = gateway.add_connector("waf", destination={"kind": kind, "url": siem.url, settings: secret})
            started = time.perf_counter()
            gateway.store(waf, some(count, alerts.repeated()))
            _wait_for_length(siem.times, count)
            rate = count / (siem.times[-1] - started)
        yield Row(f"Verdicts to a `{kind}` that takes 300 ms", "", f"{rate:,.0f}/s", f"{least}/s", rate >= least)


def _wait_for_length(times: list[float], count: int) -> None:
    wait_until("all are delivered", lambda: len(times) >= count)


def disk(product: Product) -> Iterator[Row]:
    count = 4000
    for name, supply in (("a small alert", alerts.small()), ("a browser's alert", alerts.mixed())):
        with slow_siem() as siem, product.gateway("--backend=embedded") as gateway:
            waf = gateway.add_connector("waf", destination={"kind": "splunk_hec", "url": siem.url, "token": "t"})
            before = _stored_bytes(gateway)
            load.send(gateway.port, [waf.signed(alert) for alert in some(count, supply)], CONNECTIONS).rate_of(202)
            _wait_for_length(siem.times, count)
            time.sleep(1)
            raw, rest = ((now - then) / count for now, then in zip(_stored_bytes(gateway), before, strict=True))
        found = f"{rest / 1000:.1f} kB, and {raw / 1000:.1f} kB for the raw copy"
        target = "Under 3 kB" if name == "a small alert" else ""
        yield Row(f"Disk kept for {name}, delivered", "", found, target, rest < MOST_DISK_BYTES)


def _stored_bytes(gateway: Gateway) -> tuple[int, int]:
    """The pages of the raw alerts, and of all other tables and indexes."""
    is_raw = "name IN (SELECT name FROM sqlite_master WHERE tbl_name = 'raw_alerts')"
    with closing(sqlite3.connect(gateway.data / "sentinelsandbox.db")) as database:
        query = f"SELECT sum(pgsize * ({is_raw})), sum(pgsize * NOT ({is_raw})) FROM dbstat"
        raw, rest = database.execute(query).fetchone()
    return int(raw), int(rest)


def backlog(product: Product) -> Iterator[Row]:
    supply = alerts.legitimate()
    with product.gateway() as gateway:
        waf = gateway.add_connector("waf")
        few, many = (_under_backlog(gateway, waf, supply, queued) for queued in (20_000, 200_000))
    both = "with 20,000 and 200,000 queued"
    found = f"{few[0]:.0f} and {many[0]:.0f} MB"
    yield Row(f"Gateway's peak memory, {both}", "", found, f"Under {MOST_MEGABYTES} MB", many[0] < MOST_MEGABYTES)
    for step, before, after in zip(("store", "judge"), few[1:], many[1:], strict=True):
        found = f"{before * 1000:.2f} and {after * 1000:.2f} ms"
        yield Row(f"Time to {step} an alert, {both}", "", found, "Flat", after <= FLAT * before)


def _under_backlog(
    gateway: Gateway, waf: Connector, supply: Iterator[alerts.Alert], queued: int
) -> tuple[float, float, float]:
    """Peak megabytes so far, and the seconds that one more alert takes to store and to judge."""
    while (lacking := queued - gateway.metric("queue_jobs")) > 0:
        gateway.store(waf, some(min(lacking + 1000, 20_000), supply))
    requests = [waf.signed(alert) for alert in some(4000, supply)]
    to_store = 1 / load.send(gateway.port, requests, CONNECTIONS).rate_of(202)

    def after(more: int) -> tuple[int, float]:
        """Verdicts are committed in groups, so the clock is read just as one lands."""
        gateway.wait_for_verdicts(gateway.metric("verdicts_total") + more)
        return gateway.metric("verdicts_total"), time.perf_counter()

    (first, started), (last, ended) = after(1), after(2000)
    return gateway.peak_megabytes(), to_store, (ended - started) / (last - first)


def lists(product: Product) -> Iterator[Row]:
    supply = alerts.repeated()
    with product.gateway() as gateway:
        waf = gateway.add_connector("waf")
        for stored in range(10_000, LISTED_JOBS + 1, 10_000):
            gateway.store(waf, some(10_000, supply))
            gateway.wait_for_verdicts(stored)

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


ROWS: list[Callable[[Product], Iterator[Row]]] = [
    latency,
    legitimate,
    docker,
    intake,
    embedded,
    deliveries,
    disk,
    fairness.urgent,
    fairness.beside_slow,
    fairness.connectors,
    backlog,
    lists,
    twin,
    machine,
]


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
            for row in by_name[name](product):
                print(row.as_markdown(), flush=True)


if __name__ == "__main__":
    main()
