"""Rules for the package's source that no linter has."""

import ast
import re
from pathlib import Path

import limesweep
from limesweep.methods import METHODS

PACKAGE = Path(limesweep.__file__).parent
MODULES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text("utf-8"))
    for path in sorted(PACKAGE.rglob("*.py"))
    if path.relative_to(PACKAGE).parts[0] not in ("alembic", "examples")  # a wheel carries them here
}
CLASSES = {
    node.name: node for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)
}
SELF_EXPLANATORY = {"self", "cls", "connection"}  # the last is explained once, by the package `store`


def is_public(node):
    return isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_")


def parameters(node):
    if isinstance(node, ast.FunctionDef):
        return [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and member.name == "__init__":
            return parameters(member)
    annotated = [each for each in node.body if isinstance(each, ast.AnnAssign)]
    return [each.target.id for each in annotated if "ClassVar" not in ast.unparse(each.annotation)]


def lacks(node):
    """What a docstring leaves out. A class's may be spread over the class and its constructor."""
    if (text := ast.get_docstring(node)) is None:
        return ["a docstring"]
    if any("click.command" in ast.unparse(each) for each in node.decorator_list):
        return []  # each option has its own help
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and member.name == "__init__":
            text += "\n" + (ast.get_docstring(member) or "")
    names = [name for name in parameters(node) if name not in SELF_EXPLANATORY and not name.startswith("_")]
    return [name for name in names if not re.search(rf"`\**{name}`|^\s*\**{name}:", text, re.MULTILINE)]


def undocumented(tree):
    """A method with no docstring must be described by another class: its base, or its protocol."""
    described = {
        member.name
        for kind in CLASSES.values()
        for member in kind.body
        if is_public(member) and ast.get_docstring(member)
    }
    for node in filter(is_public, tree.body):
        if missing := lacks(node):
            yield f"{node.name} lacks {', '.join(missing)}"
        for member in filter(is_public, node.body if isinstance(node, ast.ClassDef) else []):
            inherits = ast.get_docstring(member) is None and member.name in described
            if not inherits and (missing := lacks(member)):
                yield f"{node.name}.{member.name} lacks {', '.join(missing)}"


def test_every_public_function_and_class_documents_each_parameter():
    assert [f"{path}: {fault}" for path, tree in MODULES.items() for fault in undocumented(tree)] == []


def test_nothing_outside_methods_asks_for_a_method_by_name():
    comparisons = [
        (path, node)
        for path, tree in MODULES.items()
        if not path.startswith("methods/")
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare)
    ]
    assert comparisons
    naming = [
        f"{path}: {ast.unparse(node)}"
        for path, node in comparisons
        if any(isinstance(each, ast.Constant) and each.value in METHODS for each in ast.walk(node))
    ]
    assert naming == []
