"""The README's first build is reused by the tests. `gateway/features` explains how."""

import subprocess
from pathlib import Path

# These have other features in a whole build, and no third-party crate has to be rebuilt for them.
MAY_DIFFER = ("sentinelsandbox", "zip")


def crates_with_features(*selection):
    command = ["cargo", "tree", "--locked", "--prefix", "none", "--format", "{p} {f}", *selection]
    tree = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, check=True).stdout
    return {line.removesuffix(" (*)") for line in tree.splitlines()}


def test_the_first_build_has_the_same_features_as_the_tests():
    first = crates_with_features("--package", "sentinelsandbox", "--no-default-features", "--edges", "normal,build")
    tests = crates_with_features("--workspace")
    differing = sorted(crate for crate in first - tests if not crate.startswith(MAY_DIFFER))
    assert differing == [], "give these the tests' features in gateway/features/Cargo.toml"
    assert not any(crate.startswith("yara-x ") for crate in first)
