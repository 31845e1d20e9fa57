"""Which part of the package may import which, lazy imports and those for type checking included."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import stylescope

PACKAGE = Path(stylescope.__file__).parent
METHODS = {"prompts", "axes", "corpus"}
FACES = {"__init__", "cli", "report", "serve"}


def name_of(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                yield whole if whole.removeprefix("stylescope.") in FILES else node.module


def part(module):
    return module.split(".")[0]


FILES = {name_of(path): path for path in PACKAGE.rglob("*.py") if path.name != "__main__.py"}
IMPORTS = {
    name: {module.removeprefix("stylescope.") for module in imported_by(path) if module.startswith("stylescope.")}
    for name, path in FILES.items()
}
CROSSINGS = [(name, module) for name, own in IMPORTS.items() for module in own if part(module) != part(name)]


def test_only_the_faces_import_a_method_or_a_face():
    assert ("cli.sweep", "prompts.sweep") in CROSSINGS
    assert not [
        (name, module) for name, module in CROSSINGS if part(name) not in FACES and part(module) in METHODS | FACES
    ]


def test_reports_import_only_the_records_of_a_method():
    used = {module for name, module in CROSSINGS if part(name) == "report" and part(module) in METHODS}
    assert all(module.endswith(".records") for module in used)


def test_neither_modules_nor_parts_import_in_a_circle():
    parts = {}
    for name, module in CROSSINGS:
        parts.setdefault(part(name), set()).add(part(module))
    for graph in (IMPORTS, parts):
        assert set(TopologicalSorter(graph).static_order()) >= set(graph)  # raises CycleError, which names the circle
