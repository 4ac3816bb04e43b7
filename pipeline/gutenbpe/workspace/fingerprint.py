"""Names a module's code by the hash of every file that its imports can reach.

Only the files' names and bytes count, so every install on every Python gives the same name.
"""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Self

from gutenbpe.bpe.core import sources_sha256
from gutenbpe.common.files import sha256_bytes

PACKAGE = Path(__file__).resolve().parents[1]

_TOP = "gutenbpe"
_CORE = "gutenbpe._native"
_RUNNER = "gutenbpe.stages.runner"
_NOT_DATA = (".py", ".pyi", ".pyc", ".so", ".pyd", ".typed", ".orig", ".rej", "~")

# The params model asks the libraries whether a value is right. That can stop a stage, but has no
# say in what it writes, and the defaults that come from there are in the stage's plan. Likewise,
# this module imports the core only to ask for its hash.
_CHECKERS = ("gutenbpe.workspace.params", "gutenbpe.workspace.validation", __name__)
_CHECKERS_OWN = ("gutenbpe.workspace", "gutenbpe.common")

# Parsing whole files would cost every stage a tenth of a second, so only these lines are read.
_IMPORT = re.compile(
    r"\n *((?:from (?:gutenbpe\b|\.)[\w.]* import|import(?= gutenbpe\b)) (?:\([^)]*\)|.*))"
)
_ONLY_FOR_TYPES = re.compile(r"\nif TYPE_CHECKING:(?:\n(?: .*|(?=\n)))*")
_IMPORT_BY_NAME = re.compile(r'import_module\(\s*"(gutenbpe[\w.]*)"')
_IMPORT_OF_A_SIBLING = re.compile(r'import_module\(\s*f"')
_RELEASE = re.compile(rb'^__version__ = "(.*)"$', re.M)


class Sources:
    """One copy of the package: the one that is imported, or a checkout's."""

    def __init__(self, package: Path, core_sha256: Callable[[], str]) -> None:
        self._package = package
        self._core_sha256 = cache(core_sha256)
        self._read = cache(Path.read_bytes)
        self._source = cache(self._find)
        self._imports = cache(self._imported_by)
        self._hashed = cache(self._name_and_hash)
        self._data = cache(_data_in)
        self.fingerprint = cache(self._fingerprint)

    @classmethod
    @cache
    def installed(cls) -> Self:
        def core_sha256() -> str:
            from gutenbpe.bpe.core import native

            return native.SOURCE_SHA256

        return cls(PACKAGE, core_sha256)

    @classmethod
    def of_checkout(cls, source_root: Path) -> Self:
        return cls(source_root / _TOP, lambda: sources_sha256(source_root / "native"))

    def _fingerprint(self, module: str, *, with_checks: bool, with_release: bool) -> str:
        """The version number counts only `with_release`, and the params' checks `with_checks`."""
        modules = self.modules(module, with_checks=with_checks)
        hashes = {_CORE: self._core_sha256()} if _CORE in modules else {}
        for path in self._files(modules):
            name, sha256 = self._hashed(path, with_release and path == self._source(_TOP))
            hashes[name] = sha256
        return sha256_bytes("".join(f"{name} {hashes[name]}\n" for name in sorted(hashes)).encode())

    def _name_and_hash(self, path: Path, with_release: bool) -> tuple[str, str]:
        data = self._read(path)
        if path == self._source(_TOP) and not with_release:
            data = _RELEASE.sub(b"", data)
        return "/".join(path.parts[len(self._package.parts) :]), sha256_bytes(data)

    def modules(self, module: str, *, with_checks: bool = False) -> set[str]:
        """The module, and all of ours that it may import, at its top or inside a function."""
        seen, waiting = set(), [module]
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                only_checks = name.startswith(_CHECKERS) and not with_checks
                found = self._imports(name)
                waiting += (
                    new for new in found if new.startswith(_CHECKERS_OWN) or not only_checks
                )
        return seen

    def _files(self, modules: set[str]) -> set[Path]:
        """The modules, the data beside them, their packages, and the runner that calls them."""
        sources = {path for name in modules if (path := self._source(name))}
        data = {path for at in {source.parent for source in sources} for path in self._data(at)}
        packages = {name.rsplit(".", n)[0] for name in modules for n in range(name.count(".") + 1)}
        return data | {path for name in (*packages, _RUNNER) if (path := self._source(name))}

    def _find(self, module: str) -> Path | None:
        stem = os.path.join(self._package, *module.split(".")[1:])
        found = filter(os.path.isfile, (f"{stem}/__init__.py", f"{stem}.py"))
        return next(map(Path, found), None)

    def _imported_by(self, module: str) -> list[str]:
        # The top package names the whole library, but imports it only for outside callers.
        if module == _TOP or (source := self._source(module)) is None:
            return []
        text = _ONLY_FOR_TYPES.sub("", "\n" + self._read(source).decode())
        package = module if source.stem == "__init__" else module.rpartition(".")[0]
        found = [name for line in _IMPORT.findall(text) for name in self._named(line, package)]
        if _IMPORT_OF_A_SIBLING.search(text):
            found += [f"{package}.{path.stem}" for path in source.parent.glob("[a-z]*.py")]
        return found + _IMPORT_BY_NAME.findall(text)

    def _named(self, statement: str, package: str) -> Iterator[str]:
        origin, names = _parsed(statement)
        if origin is None:
            yield from (name for name in names if name.startswith(_TOP))
            return
        origin = resolve_name(origin, package)
        is_package = (source := self._source(origin)) is None or source.name == "__init__.py"
        for inner in (f"{origin}.{name}" for name in names):
            yield inner if inner == _CORE or (is_package and self._source(inner)) else origin


@cache  # many modules have the same lines
def _parsed(statement: str) -> tuple[str | None, list[str]]:
    """What a statement imports from, if anything, and the names that it imports."""
    words = re.sub(r"#.*|\bas \w+|[(),]", " ", statement).split()
    return (words[1], words[3:]) if words[0] == "from" else (None, words[1:])


def _may_be_data(name: str) -> bool:
    return not name.startswith((".", "_")) and not name.endswith(_NOT_DATA)


def _data_in(folder: Path) -> list[Path]:
    """A package's other files, such as the page's template, with those in its plain folders."""
    found = []
    for path in (folder / name for name in os.listdir(folder) if _may_be_data(name)):
        if path.is_file():
            found.append(path)
        elif path.is_dir() and not (path / "__init__.py").exists():
            found += _data_in(path)
    return found
