"""YAML whose aliases or nesting have no end is refused, and ordinary anchors work."""

import os

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.workspace.validation import read_yaml


def doubling(spell, first="{x: 1}", count=60):
    rows = [f"a{n}: &a{n} {spell.replace('@', f'*a{n - 1}')}" for n in range(1, count)]
    return "\n".join([f"a0: &a0 {first}", *rows])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("custom: &a [*a]", "100 levels"),
        ("custom: &a {b: {c: *a}}", "100 levels"),
        ("custom: &a {<<: *a}", "100 levels"),
        ("custom: " + "[" * 600 + "]" * 600, "100 levels"),
        ("".join(" " * n + "a:\n" for n in range(600)), "100 levels"),
        (doubling("[@]", count=600), "100 levels"),
        (doubling("[@, @]"), "100,000 values"),
        (doubling("{<<: [@, @]}"), "100,000 values"),
        (doubling("{? [@, @] : 1}"), "100,000 values"),
        (doubling("[@, @]", "x" * 100_000, count=10), "100,000 values"),
    ],
    ids=lambda text: text[:24],
)
def test_refused_with_the_file_the_line_and_the_limit(tmp_path, text, limit):
    (path := tmp_path / "params.yaml").write_text(text)
    with pytest.raises(GutenbpeError, match=rf"params\.yaml, line \d+: .*limit of {limit}"):
        read_yaml(path)


def test_a_huge_file_is_refused_unread(tmp_path):
    (path := tmp_path / "dvc.yaml").touch()
    os.truncate(path, 65 << 20)
    with pytest.raises(GutenbpeError, match=r"dvc\.yaml is over the limit of 64 MiB"):
        read_yaml(path)


def test_ordinary_anchors_work(tmp_path):
    (path := tmp_path / "params.yaml").write_text(
        "base: &b {field: text, sizes: &s [1, 2]}\n"
        "files: [{<<: *b, path: a}, {<<: *b, field: body}]\n"
    )
    values = read_yaml(path)
    assert values["files"] == [
        {"field": "text", "sizes": [1, 2], "path": "a"},
        {"field": "body", "sizes": [1, 2]},
    ]
    path.write_text("a: *nowhere")
    with pytest.raises(GutenbpeError, match="not valid YAML: found undefined alias"):
        read_yaml(path)
