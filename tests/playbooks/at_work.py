"""What make_at_work.py and test_upgrade.py agree on, about an installation that was stopped with work to do.

    tests/releases/at-work/VERSION/
        playbooks.tar.gz    A folder for each connector, as `connector playbook` wrote it
        sqlite/, postgres/
            database.gz     A SQLite backup, or a plain pg_dump
            keys            The key ring
            secrets.json    The admin's token, and each connector's secret
            evidence.pub    The key that the evidence was signed with
            jobs.json.gz    Each job as the API showed it, the verdict that it is due, and its evidence's digest

The keys and secrets guard nothing but this test data. Stored releases depend on the values here, so only add to them.
"""

import contextlib
import hashlib
import io
import json
import os
import subprocess
import uuid
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

RELEASES = Path(__file__).parents[1] / "releases"
AT_WORK = RELEASES / "at-work"
DATABASES = ("sqlite", "postgres")
# The gateway's address in the stored playbooks. A test puts the real one in its place.
PLACEHOLDER = "http://127.0.0.1:1"
# The address of every destination. A stand-in answers for it as the gateway's outbound proxy, so the stored
# destinations and their credentials are used unchanged, on any port.
SIEM = "http://siem.invalid"
SIEM_SECRET = "c2llbTpzZWNyZXQ="


def write_settings(gateway, siem, database_url):
    """Writes the settings that differ from run to run. With no `database_url`, the database is SQLite."""
    settings = {"replays": 1, "outbound_proxy": siem.url}
    if database_url:
        settings["database_url"] = database_url
    lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items()]
    data = gateway.folder / "data"
    data.mkdir(mode=0o700)
    (data / "sentinelsandbox.toml").write_text("".join(lines))


def write_keys(gateway, ring):
    path = gateway.folder / "data/keys"
    path.touch(mode=0o600)
    path.write_text(ring)


def psql(url, script):
    command = ["psql", "--no-psqlrc", "--quiet", "--set", "ON_ERROR_STOP=1", "--dbname", url]
    subprocess.run(command, input=script, stdout=subprocess.DEVNULL, check=True)


@contextlib.contextmanager
def empty_database(database):
    """Gives the URL of a throw-away database on the server in TESTS_POSTGRES, or None for SQLite."""
    if database == "sqlite":
        yield None
        return
    server = urlsplit(os.environ["TESTS_POSTGRES"])
    maintenance = server._replace(path="/postgres").geturl()
    name = f"at_work_{uuid.uuid4().hex}"
    psql(maintenance, f"CREATE DATABASE {name}".encode())
    try:
        yield server._replace(path=f"/{name}").geturl()
    finally:
        psql(maintenance, f"DROP DATABASE {name} WITH (FORCE)".encode())


def evidence_digest(bundle):
    """The SHA-256 of a bundle's signed envelope, which names every other file in it by digest."""
    envelope = zipfile.ZipFile(io.BytesIO(bundle)).read("evidence.dsse.json")
    return hashlib.sha256(envelope).hexdigest()
