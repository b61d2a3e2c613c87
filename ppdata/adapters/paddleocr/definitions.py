"""A digest of what a class or function is: its code, its bases, all that they use, and any patch to them.

It starts from the live objects, so a patch counts wherever it was made, and reads their source, so layout, comments
and the version of Python do not count.
"""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from hashlib import blake2b
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

# These only log, or tell which device or library version there is.
_IRRELEVANT = frozenset({"get_logger", "get_device", "IS_ALBU_NEW_VERSION", "ALBU_VERSION"})
_STANDARD_LIBRARY = Path(ast.__file__).resolve().parent
_PLAIN = (str, bytes, int, float, bool, type(None))
_NOT_MEMBERS = frozenset(
    {
        "__module__",
        "__doc__",
        "__dict__",
        "__weakref__",
        "__firstlineno__",
        "__static_attributes__",
        "__parameters__",
        "__orig_bases__",
        "__annotations__",
        "__slotnames__",
    }
)


def digest_of(definition: object, root: Path, follow: bool = True) -> str:
    """`root` is the checkout. Without `follow`, only the definition's own text counts."""
    walker = _Walker(root, follow)
    return blake2b(repr(walker.describe(definition)).encode(), digest_size=8).hexdigest()


class _Walker:
    def __init__(self, root: Path, follow: bool) -> None:
        self._root = root
        self._follow = follow
        self._seen: dict[int, int] = {}

    def describe(self, value: Any) -> object:
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, list | tuple):
            return list(map(self.describe, value))
        if isinstance(value, dict):
            return [(self.describe(key), self.describe(item)) for key, item in value.items()]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, staticmethod | classmethod):
            return self.describe(value.__func__)
        if isinstance(value, property):
            return self.describe([value.fget, value.fset])
        if isinstance(value, ModuleType):
            return value.__name__.removeprefix("paddleocr.")
        if not self._is_users(value if isinstance(value, type | FunctionType) else type(value)):
            return _library_of(value)
        if id(value) in self._seen:
            return self._seen[id(value)]
        self._seen[id(value)] = len(self._seen)
        if isinstance(value, FunctionType):
            return self._function(value)
        if not isinstance(value, type):
            return self.describe(type(value))
        members = sorted(name for name in vars(value) if name not in _NOT_MEMBERS and not _is_generated(value, name))
        return self.describe([value.__bases__, {name: self._member(value, name) for name in members}])

    def _member(self, cls: type, name: str) -> Any:
        """A library's metaclass may have wrapped it."""
        member = vars(cls)[name]
        if type(cls) is type or not isinstance(member, FunctionType) or self._is_users(member):
            return member
        cells = (cell.cell_contents for cell in member.__closure__ or ())
        return next((cell for cell in cells if isinstance(cell, FunctionType) and self._is_users(cell)), member)

    def _is_users(self, definition: Any) -> bool:
        """Whether it is the fork's or a script's, and so not a library's."""
        if isinstance(definition, FunctionType):
            file = definition.__code__.co_filename
        else:
            file = getattr(sys.modules.get(definition.__module__), "__file__", None) or ""
        if not file or file.startswith("<frozen"):
            return False
        path = Path(file).resolve()
        if path.is_relative_to(self._root):
            return "-packages" not in str(path.relative_to(self._root))
        return not ("-packages" in file or path.is_relative_to(_STANDARD_LIBRARY))

    def _function(self, function: FunctionType) -> object:
        code = function.__code__
        node = _functions_in(code.co_filename, "".join(linecache.getlines(code.co_filename))).get(
            (code.co_name, code.co_firstlineno)
        )
        if node is None:
            return code.co_code.hex()  # without its source, it is like no release's
        if not self._follow:
            return _normalized(node)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        used = {name: load() for name, load in _names_used(node, function) if name not in _IRRELEVANT}
        for name, module in list(used.items()):
            if isinstance(module, ModuleType) and module.__name__.startswith("ppocr"):
                used[name] = [
                    getattr(module, part.attr, None) for part in ast.walk(node) if isinstance(part, ast.Attribute)
                ]
        return _normalized(node), self.describe([function.__defaults__, cells, dict(sorted(used.items()))])


def _is_generated(cls: type, name: str) -> bool:
    """Made by a library's metaclass, and so different in each of its versions."""
    return type(cls) is not type and not isinstance(
        vars(cls)[name], (FunctionType, staticmethod, classmethod, property)
    )


def _library_of(value: Any) -> object:
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    # Not a function's own module, which differs between a library's versions.
    owner = value if inspect.isroutine(value) or isinstance(value, type) else type(value)
    return getattr(owner, "__name__", "")


def _names_used(node: ast.AST, function: FunctionType) -> Iterator[tuple[str, Callable[[], Any]]]:
    scope, own = function.__globals__, function.__code__.co_varnames
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and part.id in scope and part.id not in own and not part.id.startswith("__"):
            yield part.id, lambda name=part.id: scope[name]  # type: ignore[misc]
        elif isinstance(part, ast.ImportFrom) and (part.level or (part.module or "").startswith("ppocr")):
            module = resolve_name("." * part.level + (part.module or ""), scope.get("__package__"))
            for alias in part.names:
                yield alias.name, lambda module=module, name=alias.name: getattr(import_module(module), name, None)  # type: ignore[misc]


@lru_cache(maxsize=256)
def _functions_in(file: str, source: str) -> dict[tuple[str, int], ast.AST]:
    found: dict[tuple[str, int], ast.AST] = {}
    for node in ast.walk(ast.parse(source, file)):
        if isinstance(node, ast.FunctionDef):
            found[node.name, (node.decorator_list[0] if node.decorator_list else node).lineno] = node
        elif isinstance(node, ast.Lambda):
            found["<lambda>", node.lineno] = node
    return found


def _normalized(node: Any) -> object:
    """Without docstrings, or the empty fields that later versions of Python add."""
    if isinstance(node, list):
        return [_normalized(part) for part in node if not _is_inert(part)]
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, _normalized(value)) for name, value in ast.iter_fields(node) if name not in ("kind", "ctx"))
    return type(node).__name__, [(name, value) for name, value in fields if value is not None and value != []]


def _is_inert(node: Any) -> bool:
    """A docstring; or the builder's list of dataset names, which a fork extends to add one."""
    if isinstance(node, ast.Assign):
        return getattr(node.targets[0], "id", "") == "support_dict"
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
