"""The rows that show whether one kind of work holds up another."""

import statistics
import threading
import time
from collections.abc import Iterator

import alerts
import load
from product import Connector, Gateway, Product
from table import CONNECTIONS, Row, rates, some

BACKLOG = 20_000
CONNECTORS = 200
NEVER_ENDS = "page=data:,<?while(true);?>"


def urgent(product: Product) -> Iterator[Row]:
    with product.gateway() as gateway:
        waf = gateway.add_connector("waf")
        # Some are judged while the rest are sent.
        gateway.store(waf, some(BACKLOG + 5000, alerts.mixed()))
        let_through = [alert | {"blocked": False} for alert in some(21, alerts.mixed())]
        seconds = [gateway.seconds_to_verdict(waf, alert) for alert in let_through]
        if gateway.metric("queue_jobs") < BACKLOG:
            raise RuntimeError("the backlog did not last")
    found = f"{statistics.median(seconds):.2f} s (median), {max(seconds):.2f} s (slowest)"
    yield Row(f"An alert that the WAF let through, behind {BACKLOG:,}", "", found, "Under 2 s", max(seconds) < 2)


def beside_slow(product: Product) -> Iterator[Row]:
    supply = alerts.legitimate()
    with product.gateway() as gateway:
        waf = gateway.add_connector("waf")
        alone = _median_seconds(gateway, waf, some(40, supply))
        is_over = threading.Event()

        def send_endless_code() -> None:
            while not is_over.wait(1):
                request = {"method": "GET", "path": f"/{time.time()}", "query": NEVER_ENDS, "headers": [], "body": ""}
                alert = {"id": "slow", "blocked": True, "rule": {"class": "lfi"}, "request": request}
                load.send(gateway.port, [waf.signed(alert)], 1).rate_of(202)

        sender = threading.Thread(target=send_endless_code)
        sender.start()
        time.sleep(5)
        beside = _median_seconds(gateway, waf, some(40, supply))
        is_over.set()
        sender.join()
    measure = "A legitimate alert, beside one a second that runs to its deadline"
    yield Row(measure, f"{alone * 1000:.0f} ms", f"{beside * 1000:.0f} ms (median)", "Under 100 ms", beside < 0.1)


def _median_seconds(gateway: Gateway, connector: Connector, sent: list[alerts.Alert]) -> float:
    seconds = []
    for alert in sent:
        time.sleep(0.1)
        seconds.append(gateway.seconds_to_verdict(connector, alert))
    return statistics.median(seconds)


def connectors(product: Product) -> Iterator[Row]:
    def rate_over(count: int) -> float:
        with product.gateway() as gateway:
            each = [gateway.add_connector(f"waf{number}") for number in range(count)]
            requests = [each[at % count].signed(alert) for at, alert in enumerate(some(2000, alerts.legitimate()))]
            started = time.perf_counter()
            load.send(gateway.port, requests, CONNECTIONS).rate_of(202)
            gateway.wait_for_verdicts(len(requests))
            return len(requests) / (time.perf_counter() - started)

    yield rates(f"Legitimate alerts over {CONNECTORS} connectors, beside one", rate_over(1), rate_over(CONNECTORS), 0.5)
