"""A copy of the prediction code for a model's folder, and the packages that the copy imports.

The copy is a zip, which Python imports as it is. Its package is named by a digest of the code, so
one process can hold an installed Outfold and the models of any number of versions.
"""

import ast
import hashlib
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from outfold.core.distributions import version
from outfold.data.sources.kinds import SOURCE_KINDS
from outfold.serving.predictors import PREDICTOR_MODULES

_SOURCE = Path(__file__).parents[3]
_ENTRY = "outfold.adapters.tracking.served"
_DATA_FILES = ("core/findings.toml",)
# A request holds only text. The readers of other files serve related tables alone.
_READERS = {f"outfold.data.sources.{kind.reader.partition(':')[0]}": kind for kind in SOURCE_KINDS}
_TEXT_READERS = {name for name, kind in _READERS.items() if kind.text is not None}
_OWN_IMPORT = re.compile(r"^( *from )outfold(?=\.[\w.]+ import )", re.MULTILINE)
# Where a distribution is not named as its package is.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "yaml": "pyyaml"}


@dataclass(frozen=True)
class Bundle:
    file: str
    loader: str
    # The version of each distribution that it cannot be imported without.
    versions: dict[str, str]


@dataclass(frozen=True)
class _Module:
    path: str
    source: str
    # Outfold's modules that it may import, and the other packages that it always imports.
    own: frozenset[str]
    packages: frozenset[str]


def write_bundle(folder: Path, related: bool) -> Bundle:
    """The same code gives the same bytes."""
    unused = set() if related else _READERS.keys() - _TEXT_READERS
    modules = _closure([_ENTRY, *PREDICTOR_MODULES.values(), *_READERS], unused)
    files = {module.path: module.source for module in modules.values()}
    files |= {path: _read(_SOURCE / "outfold" / path) for path in _DATA_FILES}
    files["__init__.py"] = f"__version__ = {version('outfold')!r}\n"
    files["loader.py"] = _loader(modules)
    package = "outfold_" + hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:12]
    with zipfile.ZipFile(folder / f"{package}.zip", "w") as archive:
        for path, source in sorted(files.items()):
            member, renamed = zipfile.ZipInfo(f"{package}/{path}"), rf"\g<1>{package}"
            archive.writestr(member, _OWN_IMPORT.sub(renamed, source), zipfile.ZIP_DEFLATED)
    packages = {name for module in modules.values() for name in module.packages}
    packages |= {"duckdb"} if related else set()
    names = sorted(_DISTRIBUTIONS.get(name, name.replace("_", "-")) for name in packages)
    return Bundle(f"{package}.zip", f"{package}.loader", {name: version(name) for name in names})


def _loader(modules: Iterable[str]) -> str:
    parts = (name.rpartition(".") for name in sorted(modules) if name.count(".") > 1)
    return (
        '"""Imports every module now, as the folder may be replaced while the model is in use."""\n'
        + "".join(f"from {parent} import {name}\n" for parent, _, name in parts)
        + f"from {_ENTRY} import load_pyfunc as _load_pyfunc\n"
    )


def _closure(roots: list[str], unused: set[str]) -> dict[str, _Module]:
    """These modules, their packages, and all that they import, even within a function."""
    found: dict[str, _Module] = {}
    while roots:
        name = roots.pop()
        if name not in found and name not in unused and name != "outfold":
            found[name] = _module(name)
            roots += [name.rpartition(".")[0], *found[name].own]
    return found


@cache
def _module(name: str) -> _Module:
    file = _files()[name]
    source = _read(file)
    tree = ast.parse(source)
    own = {each for each in _imported(_statements(tree)) if each in _files()}
    packages = {each.partition(".")[0] for each in _imported(tree.body)}
    packages -= {"outfold", *sys.stdlib_module_names}
    path = file.relative_to(_SOURCE / "outfold").as_posix()
    return _Module(path, source, frozenset(own), frozenset(packages))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth, but for those that only a type checker reads."""
    for child in ast.iter_child_nodes(node):
        for_types = isinstance(child, ast.If) and getattr(child.test, "id", "") == "TYPE_CHECKING"
        if not for_types and not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _imported(statements: Iterable[ast.AST]) -> Iterator[str]:
    """The dotted names that may be modules."""
    for each in statements:
        if isinstance(each, ast.Import):
            yield from (alias.name for alias in each.names)
        elif isinstance(each, ast.ImportFrom):
            yield str(each.module)
            yield from (f"{each.module}.{alias.name}" for alias in each.names)


@cache
def _files() -> dict[str, Path]:
    """Every source file, by its module's name."""
    return {
        ".".join(file.relative_to(_SOURCE).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (_SOURCE / "outfold").rglob("*.py")
    }


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8")
