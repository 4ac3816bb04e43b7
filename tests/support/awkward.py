"""Seeded text that is dense in what scanners and streams get wrong."""

import random

SPECIALS = ("<|endoftext|>", "<|end|>", "<|end|><|end|>", "a b c", "é\n")
FRAGMENTS = [
    *"aabst_Z019''  \n\n\r\t\x0b\x1c\x00\x7f.!-<|",
    *"éſßЖ中あ😀𝒜\u0301\ufeff’“—…\u2030\x85\xa0\u2003\u2028\u3000²٣Ⅷ𝟘",
    *["'s", "'T", "'ll", "'LL", "'l", "'ve", "'rE", "'ſ", " the", "ing", "\r\n", "\n  ", "1234567"],
    *["internationalization", "<|end", *SPECIALS],
]


def awkward_text(seed, length=200):
    """Each seed draws on its own few fragments, so that rare neighbours meet often."""
    rng = random.Random(seed)
    alphabet = rng.sample(FRAGMENTS, rng.choice([2, 3, 5, 8, 16, 40]))
    repeats = rng.choice([[1], [1, 1, 1, 2, 3], [1] * 12 + [7, 31, 70]])
    return "".join(rng.choice(alphabet) * rng.choice(repeats) for _ in range(length))


def broken_up(text, seed):
    """The text, or its bytes, in pieces of random small sizes."""
    rng = random.Random(seed)
    start = 0
    while start < len(text):
        size = rng.choice([0, 1, 1, 2, 3, 7, 40])
        yield text[start : start + size]
        start += size
