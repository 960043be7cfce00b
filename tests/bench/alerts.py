"""The project's labelled cases as endless, evenly mixed runs of alerts."""

import itertools
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

Alert = dict[str, Any]

TOP = Path(__file__).resolve().parents[2]
CASE_FILES = sorted([*TOP.glob("fixtures/src/classes/*/cases.jsonl"), *TOP.glob("tests/cases/*.jsonl")])
BROWSER = {
    "Host": "shop.example.com",
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
}


def distinct() -> Iterator[Alert]:
    """Every case in turn, again and again, each time with a parameter that no other alert has."""
    for number, case in enumerate(itertools.cycle(_cases())):
        request = _request(case["in"], case.get("name", ""), case["value"], f"ref={number}")
        yield {"id": f"a{number}", "rule": {"class": case.get("label")}, "request": request}


def repeated() -> Iterator[Alert]:
    """The same requests again and again, from many addresses, as a scanner sends them."""
    once = list(itertools.islice(distinct(), len(_cases())))
    for number, alert in enumerate(itertools.cycle(once)):
        yield alert | {"id": f"a{number}", "source_ip": f"203.0.113.{number % 251}"}


def _cases() -> list[dict[str, Any]]:
    cases = [json.loads(line) for file in CASE_FILES for line in file.read_bytes().splitlines()]
    random.Random(1).shuffle(cases)
    return cases


def _request(place: str, name: str, value: str, mark: str) -> dict[str, Any]:
    pair = f"{quote(name, safe='')}={quote(value, safe='')}"
    kind, body = _body(place, name, value, pair)
    headers = BROWSER | {"header": {name: value}, "cookie": {"Cookie": f"theme=dark; {pair}"}}.get(place, {})
    if body:
        headers |= {"Content-Type": kind, "Content-Length": str(len(body.encode()))}
    return {
        "method": "POST" if body else "GET",
        "path": value if place == "path" else "/shop",
        "query": f"{mark}&{pair}" if place == "query" else mark,
        "headers": list(headers.items()),
        "body": body,
    }


def _body(place: str, name: str, value: str, pair: str) -> tuple[str, str]:
    def part(parameters: str, content: str) -> tuple[str, str]:
        head = f'Content-Disposition: form-data; name="{name}"{parameters}'
        return "multipart/form-data; boundary=b0", f"--b0\r\n{head}\r\n\r\n{content}\r\n--b0--\r\n"

    match place:
        case "form":
            return "application/x-www-form-urlencoded", f"{pair}&submit=Save"
        case "json":
            return "application/json", json.dumps({"items": [{name: value}]})
        case "xml":
            text = value.replace("&", "&amp;").replace("<", "&lt;")
            return "application/xml", f"<order><{name}>{text}</{name}></order>"
        case "multipart":
            return part("", value)
        case "filename":
            return part('; filename="{}"'.format(value.replace('"', '\\"')), "hello")
    return "", ""
