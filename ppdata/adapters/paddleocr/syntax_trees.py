"""Reading a function's source code in a form that does not depend on layout, comments or the version of Python.

These forms go into the digests in releases.json. After any change to them, that file must be written again.
"""

import ast
import linecache
from functools import lru_cache
from types import FunctionType

# `kind` marks a string's prefix `u`. `ctx` says whether a name is read or written, which the tree shows anyway.
_IGNORED_FIELDS = ("kind", "ctx")


def syntax_tree_of(function: FunctionType) -> ast.AST | None:
    """Return None if the function's source code cannot be found."""
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename))
    trees = _trees_by_name_and_line(code.co_filename, source)
    return trees.get((code.co_name, code.co_firstlineno))


@lru_cache(maxsize=256)
def _trees_by_name_and_line(file: str, source: str) -> dict[tuple[str, int], ast.AST]:
    trees: dict[tuple[str, int], ast.AST] = {}
    for node in ast.walk(ast.parse(source, file)):
        if isinstance(node, ast.FunctionDef):
            # For Python, a function begins at its first decorator.
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            trees[node.name, first_line] = node
        elif isinstance(node, ast.Lambda):
            trees["<lambda>", node.lineno] = node
    return trees


def as_plain_values(node: object) -> object:
    """Turn a syntax tree into nested lists and tuples, without the statements that do not matter."""
    if isinstance(node, list):
        return [as_plain_values(item) for item in node if not _is_ignored_statement(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = []
    for name, value in ast.iter_fields(node):
        if name in _IGNORED_FIELDS:
            continue
        plain_value = as_plain_values(value)
        # Empty fields are left out, because later versions of Python add new fields.
        if plain_value is not None and plain_value != []:
            fields.append((name, plain_value))
    return type(node).__name__, fields


def _is_ignored_statement(node: object) -> bool:
    if isinstance(node, ast.Assign):
        # `support_dict` is the builder's list of dataset names. A user adds a name there to add a dataset.
        target = node.targets[0]
        return isinstance(target, ast.Name) and target.id == "support_dict"
    # A docstring is a statement that has only a constant.
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
