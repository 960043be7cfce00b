#!/usr/bin/env python3
"""Fails if Rust files, or the folders that hold them, import one another in a circle.

A file imports another when it names something that the other defines. A `pub use` only passes a
name on, so it is followed to the definition. Test code may import anything.

Usage: circles.py [SRC_FOLDER ...]    With none, it checks every crate of the workspace.
"""

import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A path of names, from the crate's root or as written.
Names = tuple[str, ...]

TOKEN = re.compile(
    r"""
      //[^\n]* | /\*.*?\*/                    # a comment
    | b?r(?P<hashes>\#*)".*?"(?P=hashes)      # a raw string
    | b?"(?:\\.|[^"\\])*"                     # a string
    | b?'(?:\\.[^']*|[^'\\])'                 # a character
    | (?P<code>\w+ | :: | \S)
    """,
    re.VERBOSE | re.DOTALL,
)
TEST_ONLY = ["#", "[", "cfg", "(", "test", ")", "]"]


@dataclass
class Module:
    """What one source file declares and names."""

    file: Path
    children: list[str] = field(default_factory=list)
    # The names that its `use` lines bring in, each with the path behind it.
    aliases: dict[str, Names] = field(default_factory=dict)
    # The paths that its code and its private `use` lines name.
    mentions: list[Names] = field(default_factory=list)
    words: set[str] = field(default_factory=set)


def tokens_of(source: str) -> list[str]:
    """The code of a file, without comments, literals and items that are only for tests."""
    tokens = [found["code"] for found in TOKEN.finditer(source) if found["code"]]
    kept = []
    at = 0
    while at < len(tokens):
        if tokens[at : at + len(TEST_ONLY)] == TEST_ONLY:
            at = end_of_item(tokens, at + len(TEST_ONLY))
        else:
            kept.append(tokens[at])
            at += 1
    return kept


def end_of_item(tokens: list[str], start: int) -> int:
    """The position after the item that starts here."""
    depth = 0
    for at in range(start, len(tokens)):
        if tokens[at] in "([{":
            depth += 1
        elif tokens[at] in ")]}":
            depth -= 1
        if depth <= 0 and tokens[at] in ";}":
            return at + 1
    return len(tokens)


def use_tree(tokens: list[str]) -> Iterator[tuple[str, Names]]:
    """Each name that a `use` line brings in, with its path. The name of a glob is `*`."""
    prefixes: list[Names] = [()]
    path: Names = ()
    name = None
    for previous, token in zip(["", *tokens], [*tokens, ","], strict=True):
        if token == "{":
            prefixes.append(path)
        elif token in ",}":
            if name:
                yield name, path
            name = None
            if token == "}":
                prefixes.pop()
            path = prefixes[-1]
        elif previous == "as" or token == "*":
            name = token
        elif token == "self" and path:
            name = path[-1]
        elif token not in ("::", "as"):
            path = (*path, token)
            name = token


def read_module(file: Path) -> Module:
    module = Module(file)
    tokens = tokens_of(file.read_text())
    at = 0
    while at < len(tokens):
        end = at + 1
        if tokens[at] == "mod" and tokens[at + 2 : at + 3] == [";"]:
            module.children.append(tokens[at + 1])
            end = at + 3
        elif tokens[at] == "use" and tokens[at + 1] != "<":
            end = tokens.index(";", at)
            is_export = at > 0 and tokens[at - 1] in ("pub", ")")
            for name, path in use_tree(tokens[at + 1 : end]):
                module.aliases[name] = path
                if name == "*" or not is_export:
                    module.mentions.append(path)
        else:
            while tokens[end : end + 1] == ["::"]:
                end += 2
            path = tuple(tokens[at:end:2])
            # A lower-case word by itself is a variable or a field, unless it is called.
            is_item = len(path) > 1 or path[0][0].isupper() or tokens[end : end + 1] == ["("]
            if is_item and tokens[at - 1] != ".":
                module.mentions.append(path)
            module.words.add(path[0])
        at = end
    return module


class Crate:
    """The files of one crate, by the path of their module."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.modules: dict[Names, Module] = {}
        root = folder / "lib.rs"
        self.add((), root if root.exists() else folder / "main.rs")

    def add(self, names: Names, file: Path) -> None:
        self.modules[names] = read_module(file)
        for child in self.modules[names].children:
            base = self.folder.joinpath(*names, child)
            single = base.with_suffix(".rs")
            self.add((*names, child), single if single.exists() else base / "mod.rs")

    def definer(self, start: Names, path: Names, seen: frozenset[Names] = frozenset()) -> Names | None:
        """The module that defines what `path` names in `start`, or None if another crate does."""
        here = start
        for position, name in enumerate(path):
            module = self.modules[here]
            if name == "crate":
                here = ()
            elif name == "super":
                here = here[:-1]
            elif name in module.children:
                here = (*here, name)
            elif name in module.aliases and (*here, name) not in seen:
                onward = module.aliases[name] + path[position + 1 :]
                return self.definer(here, onward, seen | {(*here, name)})
            elif name != "self":
                return here if position > 0 else None
        return here

    def imports(self) -> dict[Names, set[Names]]:
        """The modules that each module imports."""
        imports = {}
        for names, module in self.modules.items():
            definers = {self.definer(names, path) for path in module.mentions}
            # A module that is only a list of others defines nothing to import.
            imports[names] = {
                other for other in definers if other is not None and other != names and self.has_items(other)
            }
        return imports

    def has_items(self, names: Names) -> bool:
        item_words = {"fn", "struct", "enum", "trait", "const", "static", "type", "macro_rules"}
        return bool(self.modules[names].words & item_words)


def between_neighbours(imports: dict[Names, set[Names]]) -> dict[Names, set[Names]]:
    """The imports between the files and folders that share a folder, each folder taken whole."""
    neighbours = defaultdict(set)
    for importer, all_imported in imports.items():
        for imported in all_imported:
            for depth, (ours, theirs) in enumerate(zip(importer, imported, strict=False), start=1):
                if ours != theirs:
                    neighbours[importer[:depth]].add(imported[:depth])
                    break
    return neighbours


def cycles(graph: dict[Names, set[Names]]) -> Iterator[list[Names]]:
    """Circles of the graph, until breaking each of them leaves none."""
    remaining = {node: sorted(others) for node, others in sorted(graph.items())}
    while True:
        try:
            TopologicalSorter(remaining).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            remaining[cycle[0]].remove(cycle[1])
            yield cycle
        else:
            return


def circles(folder: Path) -> list[str]:
    """A line for each circle in the crate whose source is in this folder."""
    imports = Crate(folder).imports()
    lines = []
    for kind, graph in [("files", imports), ("folders", between_neighbours(imports))]:
        for cycle in cycles(graph):
            lines.append(f"{kind}: " + " -> ".join("::".join(names) or "crate" for names in cycle))
    return lines


def workspace_folders() -> list[Path]:
    top = Path(__file__).resolve().parents[2]
    members = tomllib.loads((top / "Cargo.toml").read_text())["workspace"]["members"]
    return [top / member / "src" for member in members]


def main() -> int:
    folders = [Path(folder) for folder in sys.argv[1:]] or workspace_folders()
    found = [f"{folder}: {line}" for folder in folders for line in circles(folder)]
    print("\n".join(found) or "Imports run one way.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
