"""Made-up prose in which nothing repeats, and the changes that editions make to it."""

import random
import re

WORDS = [
    "".join(random.Random(seed).choices("abcdefghilmnoprstu", k=2 + seed % 6))
    for seed in range(5000)
]


def prose(seed, words, width=70):
    return wrapped(" ".join(random.Random(seed).choices(WORDS, k=words)), width)


def paragraphs(seed, count, words=60):
    return "".join(f"{prose(f'{seed} {number}', words)}\n" for number in range(count))


def wrapped(text, width):
    lines = re.findall(rf"(\S.{{0,{width}}})(?: |$)", " ".join(text.split()))
    return "\n".join(lines) + "\n"


def edited(text, every):
    return " ".join("other" if n % every == 9 else word for n, word in enumerate(text.split()))


def chinese(seed, characters):
    draw = random.Random(seed)
    return "".join(chr(0x4E00 + draw.randrange(3000)) for _ in range(characters))
