"""Between bytes and text. Bytes are UTF-8, unless a byte-order mark says otherwise."""

import codecs
import json
from collections.abc import Iterable, Iterator
from itertools import chain

WIDE_ENCODINGS = ("utf-16", "utf-32")


def encoding_of(start: bytes) -> str:
    r"""The codec for text that begins so. Decoding with it drops the mark.

    >>> [encoding_of(start) for start in (b"hi", b"\xef\xbb\xbfhi", b"\xff\xfeh\0", b"h\0i\0")]
    ['utf-8', 'utf-8-sig', 'utf-16', 'utf-8']
    """
    found = json.detect_encoding(start)
    # Where there is no mark, json guesses from NUL bytes, which holds for JSON alone.
    return found if found in (*WIDE_ENCODINGS, "utf-8-sig") else "utf-8"


def decode_blocks(blocks: Iterable[bytes], errors: str = "strict") -> Iterator[str]:
    """The text of a stream. Its blocks may break anywhere after the mark."""
    rest = iter(blocks)
    first = next(rest, b"")
    yield from codecs.iterdecode(chain([first], rest), encoding_of(first), errors)


def decode(data: bytes, errors: str = "strict") -> str:
    """The text of a whole file."""
    return "".join(decode_blocks([data], errors))


def utf8(text: str) -> bytes:
    """Surrogates that pair up are joined, and lone ones become U+FFFD, as in tiktoken."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    except AttributeError:
        raise TypeError(f"text must be a str, not {type(text).__name__}") from None
