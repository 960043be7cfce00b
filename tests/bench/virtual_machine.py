"""The virtual machine for running files, and the time that `file analyze` logs for its restore."""

import re
import statistics
import subprocess
from collections.abc import Iterator

from alerts import TOP
from product import Product
from table import Row

BASE = "sentinelsandbox-test-vm-base"
RUNS = 9
MOST_MS = 1000


def machine(product: Product) -> Iterator[Row]:
    subprocess.run([TOP / "tests/base-image", BASE, TOP / "fixtures/src/machine/image/Dockerfile"], check=True)
    data, script = str(product.folder / "machine"), product.folder / "script"
    script.write_text("#!/bin/sh\necho ran\n")
    settings = {
        "SENTINEL_SANDBOX__IMAGE_NAMESPACE": "bench",
        "SENTINEL_SANDBOX__WARM": "0",
        "SENTINEL_FILES__DYNAMIC__ENABLED": "true",
        "SENTINEL_FILES__DYNAMIC__VM": "true",
        "SENTINEL_LOG": "debug",
    }
    product.run(["images", "build", "--vm", "--base", BASE], data, **settings)
    times = []
    for _ in range(RUNS):
        run = product.run(["file", "analyze", str(script), "--run", "--json", "--backend=docker"], data, **settings)
        ready = re.search(rb"a virtual machine is ready.*?ms\D+(\d+)", run.stderr)
        if not ready or b'"ran"' not in run.stdout:
            raise RuntimeError(f"the script did not run: {run.stdout.decode()}")
        times.append(int(ready[1]))
    median = statistics.median(times)
    found = f"{median:.0f} ms (slowest {max(times)} ms)"
    yield Row("A restored virtual machine is ready for its file, median", "", found, "Under 1 s", median < MOST_MS)
