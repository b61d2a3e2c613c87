"""Computing a digest, which is a short hash, of a checkout's class or function.

The digest covers its code, its base classes, and all of the checkout's code that those use. It starts from the objects
in memory, so it also sees a patch that a script made after the import. It then reads their source code, so layout,
comments and the version of Python do not change it.

releases.json holds the digests of PaddleOCR's releases. So what `describe` returns must stay exactly as it is, even in
whether something is a list or a tuple. Otherwise that file must be written again.
"""

import ast
import inspect
import sys
from hashlib import blake2b
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from ppdata.adapters.paddleocr.syntax_trees import as_plain_values, syntax_tree_of

# These only log, or tell which device or which version of a library there is.
_IGNORED_NAMES = frozenset({"get_logger", "get_device", "IS_ALBU_NEW_VERSION", "ALBU_VERSION"})
# Python puts these into a class by itself. Some of them differ between its versions.
_IGNORED_ATTRIBUTES = frozenset(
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
_PLAIN_TYPES = (str, bytes, int, float, bool, type(None))
_METHOD_TYPES = (FunctionType, staticmethod, classmethod, property)
_STANDARD_LIBRARY = Path(ast.__file__).resolve().parent
_LIBRARY_FOLDER_ENDING = "-packages"  # as in site-packages and dist-packages


def digest_of(definition: object, kind: str, root: Path) -> str:
    """`kind` is `operator`, `builder` and so on. `root` is the checkout's folder."""
    # The builder uses every dataset and sampler. Those are compared one by one, so only the builder's text counts here.
    describer = _Describer(root, includes_used_code=kind != "builder")
    description = repr(describer.describe(definition))
    return blake2b(description.encode(), digest_size=8).hexdigest()


class _Describer:
    """Turns a value, and all that it uses, into nested lists of plain values."""

    def __init__(self, root: Path, includes_used_code: bool) -> None:
        self._root = root
        self._includes_used_code = includes_used_code
        self._number_by_id: dict[int, int] = {}

    def describe(self, value: object) -> object:
        if isinstance(value, _PLAIN_TYPES):
            return value
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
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
        definition = value if isinstance(value, type | FunctionType) else type(value)
        if self._is_users_code(definition):
            return self._describe_users_value(value)
        return _describe_library_value(value)

    def _describe_users_value(self, value: object) -> object:
        # A value that comes again is described by a number. So code that refers to itself makes no endless loop.
        if id(value) in self._number_by_id:
            return self._number_by_id[id(value)]
        self._number_by_id[id(value)] = len(self._number_by_id)
        if isinstance(value, FunctionType):
            return self._describe_function(value)
        if isinstance(value, type):
            return self._describe_class(value)
        return self.describe(type(value))

    def _describe_class(self, cls: type) -> object:
        # A library's metaclass may add attributes and wrap methods. It does that differently in each of its versions.
        has_metaclass = type(cls) is not type
        attributes = {}
        for name in sorted(vars(cls)):
            if name in _IGNORED_ATTRIBUTES:
                continue
            attribute = vars(cls)[name]
            if not has_metaclass:
                attributes[name] = attribute
            elif isinstance(attribute, _METHOD_TYPES):
                attributes[name] = self._without_library_wrapper(attribute)
        return self.describe([cls.__bases__, attributes])

    def _without_library_wrapper(self, method: object) -> object:
        if not isinstance(method, FunctionType) or self._is_users_code(method):
            return method
        for cell in method.__closure__ or ():
            wrapped = cell.cell_contents
            if isinstance(wrapped, FunctionType) and self._is_users_code(wrapped):
                return wrapped
        return method

    def _describe_function(self, function: FunctionType) -> object:
        tree = syntax_tree_of(function)
        if tree is None:
            # This matches no release. So a function without source code counts as changed.
            return function.__code__.co_code.hex()
        if not self._includes_used_code:
            return as_plain_values(tree)
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        used_values = _values_used_by(function, tree)
        return as_plain_values(tree), self.describe([function.__defaults__, closure, used_values])

    def _is_users_code(self, definition: type | FunctionType) -> bool:
        """Whether it belongs to the checkout or to a script, and not to a library."""
        if isinstance(definition, FunctionType):
            file = definition.__code__.co_filename
        else:
            module = sys.modules.get(definition.__module__)
            file = getattr(module, "__file__", None) or ""
        if not file or file.startswith("<frozen"):  # It is built into Python.
            return False
        path = Path(file).resolve()
        if path.is_relative_to(self._root):
            # The checkout's folder may hold a virtual environment.
            return _LIBRARY_FOLDER_ENDING not in str(path.relative_to(self._root))
        is_library = _LIBRARY_FOLDER_ENDING in file or path.is_relative_to(_STANDARD_LIBRARY)
        return not is_library


def _describe_library_value(value: Any) -> object:
    is_array = hasattr(value, "tolist") and not isinstance(value, type)
    if is_array:
        return value.tolist()
    # Only the name counts, because a library may move a function to another module in its next version.
    is_function_or_class = inspect.isroutine(value) or isinstance(value, type)
    definition = value if is_function_or_class else type(value)
    return getattr(definition, "__name__", "")


def _values_used_by(function: FunctionType, tree: ast.AST) -> dict[str, object]:
    """Find the global values that a function uses, and what it imports from the checkout. They are sorted by name."""
    values: dict[str, object] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and _is_global_name(node.id, function):
            values[node.id] = function.__globals__[node.id]
        elif isinstance(node, ast.ImportFrom):
            values.update(_values_imported_from_checkout(node, function))
    return {name: _used_part_of(values[name], tree) for name in sorted(values)}


def _is_global_name(name: str, function: FunctionType) -> bool:
    if name in _IGNORED_NAMES or name.startswith("__"):
        return False
    return name in function.__globals__ and name not in function.__code__.co_varnames


def _values_imported_from_checkout(statement: ast.ImportFrom, function: FunctionType) -> dict[str, object]:
    module_name = statement.module or ""
    is_relative = statement.level > 0
    if not is_relative and not module_name.startswith("ppocr"):
        return {}
    leading_dots = "." * statement.level
    module_name = resolve_name(leading_dots + module_name, function.__globals__.get("__package__"))
    names = [alias.name for alias in statement.names if alias.name not in _IGNORED_NAMES]
    return {name: getattr(import_module(module_name), name, None) for name in names}


def _used_part_of(value: object, tree: ast.AST) -> object:
    """Of a checkout's module, only those attributes count whose names the function has after a dot."""
    if not isinstance(value, ModuleType) or not value.__name__.startswith("ppocr"):
        return value
    attribute_names = [node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    return [getattr(value, name, None) for name in attribute_names]
