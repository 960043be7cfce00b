import os
from pathlib import Path

import pytest

from gateways import Connector, Gateway
from stand_ins import Certificate, Server


def pytest_collection_modifyitems(config, items):
    if not os.environ.get("TESTS_FULL"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TESTS_STRICT"):
        _, _, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"{reason}, and under TESTS_STRICT a skip is a failure"
    return report


@pytest.fixture(scope="session")
def binary():
    path = os.environ.get("SENTINELSANDBOX") or pytest.exit("set SENTINELSANDBOX to the binary's path", 2)
    return os.path.abspath(path)


@pytest.fixture(scope="session")
def gateway(binary, tmp_path_factory):
    gateway = Gateway(binary, tmp_path_factory.mktemp("gateway"))
    gateway.create_token()
    with gateway.serving():
        yield gateway


@pytest.fixture(scope="session")
def installed():
    """Gives the folder that `tests/prepare.sh` names in a variable, or skips the test."""

    def folder(variable):
        return Path(os.environ.get(variable) or pytest.skip(f"{variable} is not set; `tests/run --full` sets it"))

    return folder


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def serve():
    servers = []

    def start(respond, certificate=None):
        servers.append(Server(respond, certificate))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def connect(gateway, serve):
    """Adds a connector, and generates its playbook."""

    def add(kind, auth="hmac", certificate=None):
        name = f"{kind}-{next(gateway.numbers)}"
        connector = Connector(gateway, serve, name, gateway.add_connector(name, kind, auth), certificate)
        if kind != "generic":
            gateway.run("connector", "playbook", name, "--url", connector.origin, "--out", connector.playbook)
        return connector

    return add
