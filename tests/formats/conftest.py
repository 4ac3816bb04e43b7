import pytest

from gutenbpe import GutenbpeError
from gutenbpe.bpe import formats
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.patterns import BUILT_IN
from support.peers import generated_unicode, source_code


@pytest.fixture(scope="session")
def texts(mirror, holmes_text):
    """Books in English, French and Spanish, source code, and generated Unicode."""
    books = [next(mirror.glob(f"**/{ebook}/*.txt")) for ebook in (4650, 24823)]
    passages = [book.read_bytes().decode("utf-8-sig")[5_000:30_000] for book in books]
    return [holmes_text[:60_000], *passages, *source_code(), *generated_unicode(400)]


@pytest.fixture
def small():
    """Makes a tokenizer of "he", "the", " the" and "##", with any pattern and specials."""

    def make(pattern="gpt2", special_tokens=("<|endoftext|>",)):
        merges = [(104, 101), (116, 256), (32, 257), (35, 35)]
        return Model.from_merges(BUILT_IN.get(pattern, pattern), merges, special_tokens)

    return make


@pytest.fixture
def refusal(tmp_path):
    """Loads a file with this content, and returns the error, which must name the file."""

    def load(content, name="tokenizer.file", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with pytest.raises(GutenbpeError) as caught:
            formats.load(path, **options)
        message = str(caught.value)
        assert message.startswith(f"{path}: ")
        return message.removeprefix(f"{path}: ")

    return load
