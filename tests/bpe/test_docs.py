from support.docs import run_examples


def test_the_library_page(tmp_path):
    assert run_examples("library.md", tmp_path) > 10


def test_the_readme(tmp_path):
    assert run_examples("../README.md", tmp_path)
    assert (tmp_path / "my-tokenizer/tokenizer.json").is_file()
