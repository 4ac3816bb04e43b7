import json
import random

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.bpe.formats.gutenbpe import read_as_written


def test_the_quick_reader_agrees_with_json_or_stands_aside(tmp_path):
    Tokenizer.train("the cat sat on the mat", 265).save(tmp_path / "bpe.json")
    original = (tmp_path / "bpe.json").read_text()
    rng = random.Random(0)
    read = 0
    for _ in range(3000):
        at = rng.randrange(len(original))
        text = (
            original[:at] + rng.choice(["", *'0-9,[]{}" \n']) + original[at + rng.randint(0, 1) :]
        )
        try:
            document = read_as_written(text) if text.startswith("{") else None
        except GutenbpeError:
            continue
        if document:
            read += 1
            assert json.loads(json.dumps(document)) == json.loads(text)
    assert read_as_written(original) and 0 < read < 3000
