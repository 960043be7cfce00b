"""Twins of two applications in tests/twins, and the times that `verify` logs for them."""

import random
import re
import statistics
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from alerts import TOP, Alert
from browsers import crowd, headers_of
from product import Product

FOLDER = TOP / "tests/twins"
# Each run makes new containers for its first alert, and restarts them for each of the others.
RUNS = 3
ALERTS_IN_A_RUN = 5
SMALL_TWIN = """
version = 1
name = "shop"
hosts = ["shop.example.com"]
app = {{ image = "{app}", port = 8080 }}
database = {{ kind = "mariadb", image = "{database}" }}
"""


class Application(NamedTuple):
    """A twin's file, and a parameter that reaches its database safely."""

    twin: str
    path: str
    parameter: str


class Times(NamedTuple):
    """Medians, in milliseconds."""

    fresh: float
    restart: float
    # A control and an attack, and their examination.
    pair: float
    # The same without the examination.
    sending: float


def small() -> Application:
    base = _base("sentinelsandbox-test-twin-base", FOLDER / "packages")
    twin = SMALL_TWIN.format(app=_image(base, "php"), database=_image(base, "mariadb"))
    return Application(twin, "/mended/sql", "q")


def wordpress() -> Application:
    base = _base("sentinelsandbox-test-wordpress-base", FOLDER / "wordpress/packages")
    twin = (FOLDER / "wordpress/twin.toml").read_text().replace("IMAGE", _image(base, "wordpress"))
    return Application(twin, "/", "s")


def times(product: Product, application: Application) -> Times:
    attacks = [_attack(application, number) for number in range(ALERTS_IN_A_RUN)]
    log = "".join(product.twin_log(application.twin, attacks) for _ in range(RUNS))

    def median(pattern: str) -> float:
        return statistics.median(int(number) for number in re.findall(pattern, log))

    return Times(
        fresh=median(r"a twin started ms=(\d+) is_new=true"),
        restart=median(r"a twin started ms=(\d+) is_new=false"),
        pair=median(r"a control and a request ms=(\d+)"),
        sending=median(r"sending_ms=(\d+)"),
    )


def _attack(application: Application, number: int) -> Alert:
    value = quote(f"x' OR {number}={number} #")
    chance = random.Random(number)
    headers = headers_of(crowd(1, chance)[0], is_script=False, chance=chance)
    request = {
        "method": "GET",
        "path": application.path,
        "query": f"{application.parameter}={value}",
        "headers": list(headers.items()),
        "body": "",
    }
    return {"id": f"a{number}", "rule": {"class": "sqli"}, "request": request}


def _base(name: str, packages: Path) -> str:
    subprocess.run([TOP / "tests/base-image", name, packages.read_text().strip()], check=True)
    return name


def _image(base: str, folder: str) -> str:
    """The id of the image that a folder describes."""
    build = ["docker", "build", "--quiet", "--network=none", f"--tag=sentinelsandbox-test-twin:{folder}"]
    return subprocess.check_output([*build, f"--build-arg=BASE={base}", FOLDER / folder], text=True).strip()
