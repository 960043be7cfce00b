"""What today's browsers send with every request, for a crowd of visitors."""

import base64
import json
import random
import uuid
from dataclasses import dataclass

HOST = "shop.example.com"
LANGUAGES = ("en-US,en;q=0.9", "en-GB,en;q=0.9", "de-DE,de;q=0.9,en-US;q=0.8,en;q=0.7", "fr-FR,fr;q=0.9,en;q=0.8")
PAGES = ("/", "/shop", "/shop/shoes?sort=price&page=2", "/account/orders", "/search?q=rain+jacket", "/basket")


@dataclass
class Visitor:
    address: str
    # The headers that never change for this visitor.
    headers: dict[str, str]
    cookies: str


def crowd(size: int, chance: random.Random) -> list[Visitor]:
    """Two thirds use Chrome. Each has a session, and the cookies of analytics and of a consent banner."""
    return [_visitor(chance) for _ in range(size)]


def headers_of(visitor: Visitor, is_script: bool, chance: random.Random) -> dict[str, str]:
    """One request's headers. The proxy's request id is new each time, so no two requests are alike."""
    page = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"
    return visitor.headers | {
        "Accept": "application/json, text/plain, */*" if is_script else page,
        "Sec-Fetch-Site": "same-origin",
        "Sec-Fetch-Mode": "cors" if is_script else "navigate",
        "Sec-Fetch-Dest": "empty" if is_script else "document",
        "Referer": f"https://{HOST}{chance.choice(PAGES)}",
        "X-Request-ID": _uuid(chance),
        "Cookie": visitor.cookies,
    }


def _visitor(chance: random.Random) -> Visitor:
    address = f"{chance.choice(('192.0.2', '198.51.100', '203.0.113'))}.{chance.randrange(1, 255)}"
    browser = chance.choices((_chrome, _firefox, _safari), (4, 1, 1))[0](chance)
    usual = {
        "Accept-Encoding": "gzip, deflate, br, zstd",
        "Accept-Language": chance.choice(LANGUAGES),
        "X-Forwarded-For": address,
    }
    first_seen = 1_790_000_000 + chance.randrange(10**6)
    consent = json.dumps({"necessary": True, "analytics": chance.choice((True, False)), "version": "3"})
    cookies = {
        "session": chance.randbytes(16).hex(),
        "csrftoken": base64.urlsafe_b64encode(chance.randbytes(24)).decode(),
        "_ga": f"GA1.1.{chance.randrange(10**9)}.{first_seen}",
        "_ga_7QX4L2M9ZB": f"GS1.1.{first_seen}.{chance.randrange(1, 9)}.1.{first_seen + 90}.0.0.0",
        "consent": base64.b64encode(consent.encode()).decode(),
        "theme": chance.choice(("dark", "light")),
    }
    jar = "; ".join(f"{name}={value}" for name, value in cookies.items())
    return Visitor(address, {"Host": HOST} | browser | usual, jar)


def _chrome(chance: random.Random) -> dict[str, str]:
    version = chance.randrange(138, 143)
    platform, system = chance.choice(
        (("Windows", "Windows NT 10.0; Win64; x64"), ("macOS", "Macintosh; Intel Mac OS X 10_15_7"))
    )
    engine = "AppleWebKit/537.36 (KHTML, like Gecko)"
    return {
        "sec-ch-ua": f'"Chromium";v="{version}", "Google Chrome";v="{version}", "Not_A Brand";v="99"',
        "sec-ch-ua-mobile": "?0",
        "sec-ch-ua-platform": f'"{platform}"',
        "User-Agent": f"Mozilla/5.0 ({system}) {engine} Chrome/{version}.0.0.0 Safari/537.36",
        "Priority": "u=0, i",
    }


def _firefox(chance: random.Random) -> dict[str, str]:
    version = chance.randrange(140, 146)
    agent = f"Mozilla/5.0 (X11; Linux x86_64; rv:{version}.0) Gecko/20100101 Firefox/{version}.0"
    return {"User-Agent": agent, "Priority": "u=0, i", "TE": "trailers"}


def _safari(chance: random.Random) -> dict[str, str]:
    minor = chance.randrange(1, 7)
    system = f"iPhone; CPU iPhone OS 18_{minor} like Mac OS X"
    engine = "AppleWebKit/605.1.15 (KHTML, like Gecko)"
    return {"User-Agent": f"Mozilla/5.0 ({system}) {engine} Version/18.{minor} Mobile/15E148 Safari/604.1"}


def _uuid(chance: random.Random) -> str:
    return str(uuid.UUID(bytes=chance.randbytes(16), version=4))
