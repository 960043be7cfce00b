"""The project's labelled cases as endless, evenly mixed runs of alerts."""

import itertools
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import browsers

Alert = dict[str, Any]
Case = dict[str, Any]

TOP = Path(__file__).resolve().parents[2]
CASE_FILES = sorted([*TOP.glob("fixtures/src/classes/*/cases.jsonl"), *TOP.glob("tests/cases/*.jsonl")])
VISITORS = 500


def mixed() -> Iterator[Alert]:
    """Every case in turn, again and again, each time in another visitor's request."""
    return _from_browsers(_cases())


def legitimate() -> Iterator[Alert]:
    """The same with the benign cases alone."""
    return _from_browsers([case for case in _cases() if case["truth"] == "benign"])


def small() -> Iterator[Alert]:
    """Every case in a request that has nothing else, but for a host and a parameter that no other has."""
    for number, case in enumerate(itertools.cycle(_cases())):
        request = _request(case, {"Host": browsers.HOST}, {}, f"ref={number}")
        yield {"id": f"a{number}", "rule": {"class": case.get("label")}, "request": request}


def repeated() -> Iterator[Alert]:
    """The same small requests again and again, from many addresses, as a scanner sends them."""
    cases = [case for case in _cases() if "needs" not in case]
    once = [_request(case, {"Host": browsers.HOST}, {}, "ref=1") for case in cases]
    for number, (case, request) in enumerate(itertools.cycle(zip(cases, once, strict=True))):
        rule = {"class": case.get("label")}
        yield {"id": f"a{number}", "source_ip": f"203.0.113.{number % 251}", "rule": rule, "request": request}


def _cases() -> list[Case]:
    cases = [json.loads(line) for file in CASE_FILES for line in file.read_bytes().splitlines()]
    random.Random(1).shuffle(cases)
    return cases


def _from_browsers(cases: list[Case]) -> Iterator[Alert]:
    chance = random.Random(1)
    visitors = browsers.crowd(VISITORS, chance)
    for number, case in enumerate(itertools.cycle(cases)):
        visitor = chance.choice(visitors)
        headers = browsers.headers_of(visitor, case["in"] == "json", chance)
        order = {"sku": f"SKU-{chance.randrange(10**5):05}", "quantity": chance.randrange(1, 5), "currency": "EUR"}
        yield {
            "id": f"a{number}",
            "source_ip": visitor.address,
            "blocked": True,
            "rule": {"class": case.get("label")},
            "request": _request(case, headers, order, f"page={chance.randrange(1, 9)}"),
        }


def _request(case: Case, usual: dict[str, str], order: dict[str, Any], query: str) -> dict[str, Any]:
    place, name, value = case["in"], case.get("name", ""), case["value"]
    pair = f"{quote(name, safe='')}={quote(value, safe='')}"
    kind, body = _body(place, name, value, pair, order)
    cookies = "; ".join(filter(None, (usual.get("Cookie"), pair)))
    headers = usual | {"header": {name: value}, "cookie": {"Cookie": cookies}}.get(place, {})
    if body:
        headers |= {"Content-Type": kind, "Content-Length": str(len(body.encode()))}
    return {
        "method": "POST" if body else "GET",
        "path": value if place == "path" else "/shop",
        "query": f"{query}&{pair}" if place == "query" else query,
        "headers": list(headers.items()),
        "body": body,
    }


def _body(place: str, name: str, value: str, pair: str, order: dict[str, Any]) -> tuple[str, str]:
    def part(parameters: str, content: str) -> tuple[str, str]:
        head = f'Content-Disposition: form-data; name="{name}"{parameters}'
        return "multipart/form-data; boundary=b0", f"--b0\r\n{head}\r\n\r\n{content}\r\n--b0--\r\n"

    match place:
        case "form":
            return "application/x-www-form-urlencoded", f"{pair}&submit=Save"
        case "json":
            return "application/json", json.dumps({"items": [order | {name: value}]})
        case "xml":
            text = value.replace("&", "&amp;").replace("<", "&lt;")
            return "application/xml", f"<order><{name}>{text}</{name}></order>"
        case "multipart":
            return part("", value)
        case "filename":
            return part('; filename="{}"'.format(value.replace('"', '\\"')), "hello")
    return "", ""
