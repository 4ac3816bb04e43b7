from support.docs import run_examples


def test_the_library_page(tmp_path):
    assert run_examples("library.md", tmp_path) > 10
