"""The README's first build is small, and the tests reuse it. `gateway/features` explains how."""

import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
FIRST_BUILD = ("--no-default-features", "--edges", "normal,build")


def crates_with_features(*selection):
    command = ["cargo", "tree", "--locked", "--prefix", "none", "--format", "{p} {f}", *selection]
    tree = subprocess.run(command, cwd=TOP, capture_output=True, text=True, check=True).stdout
    return {line.removesuffix(" (*)") for line in tree.splitlines()}


def test_the_first_build_has_the_same_features_as_the_tests():
    differing = crates_with_features("--workspace", *FIRST_BUILD) - crates_with_features("--workspace")
    third_party = sorted(crate for crate in differing if not crate.startswith("sentinelsandbox"))
    assert third_party == [], "give these the tests' features in gateway/features/Cargo.toml"


def test_only_a_whole_build_has_the_analysers():
    def has_analysers(*selection):
        crates = crates_with_features("--package", "sentinelsandbox", *selection)
        return any(crate.startswith("sentinelsandbox-analysers ") for crate in crates)

    assert has_analysers("--edges", "normal")
    assert not has_analysers(*FIRST_BUILD)
