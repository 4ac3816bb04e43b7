"""The rules of docs/architecture.md that can be read off the sources."""

import ast

from support.imports import all_modules, imported_by

LAYERS = [
    *("__main__", "cli", "diff", "audit", "stages", "provenance", "workspace", "analysis"),
    *("gutenberg", "bpe", "corpus", "tokens", "migrate", "_native", "common"),
]
MODULES = all_modules()


def test_imports_run_one_way():
    depth = {name: number for number, name in enumerate(LAYERS)}
    wrong = []
    for module in MODULES.keys() - {"gutenbpe"}:
        for imported in set(imported_by(MODULES[module], MODULES)) - {"gutenbpe"}:
            ours, theirs = module.split(".")[1], imported.split(".")[1]
            if ours != theirs and depth[theirs] <= depth[ours]:
                wrong.append(f"{module} imports {imported}")
    assert sorted(wrong) == []


def test_an_init_file_holds_a_docstring_and_at_most_re_exports():
    """The top package is the exception: it puts off its re-exports, to keep start-up light."""
    for module, path in MODULES.items():
        if path.name == "__init__.py" and module != "gutenbpe":
            tree = ast.parse(path.read_bytes())
            assert ast.get_docstring(tree), module
            for node in tree.body[1:]:
                is_all = ast.unparse(node).startswith("__all__ = ")
                assert is_all or isinstance(node, ast.ImportFrom), module
