"""Decoding a user's files to text, and encoding text as UTF-8."""

import codecs
import json
from collections.abc import Iterable, Iterator
from itertools import chain


def decode_blocks(blocks: Iterable[bytes], errors: str = "strict") -> Iterator[str]:
    r"""Decode a stream in UTF-8, UTF-16 or UTF-32, without its byte-order mark.

    >>> [*decode_blocks([b"\xff\xfeh\0i", b"\0"])], [*decode_blocks([b"\xef\xbb\xbfhi"])]
    (['h', 'i'], ['hi'])
    """
    rest = iter(blocks)
    first = next(rest, b"")
    yield from codecs.iterdecode(chain([first], rest), json.detect_encoding(first), errors)


def decode(data: bytes, errors: str = "strict") -> str:
    """Decode a whole file, as `decode_blocks` does a stream."""
    return "".join(decode_blocks([data], errors))


def utf8(text: str) -> bytes:
    """Encode text. As in tiktoken, surrogate pairs are joined and lone ones become U+FFFD."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    except AttributeError:
        raise TypeError(f"text must be a str, not {type(text).__name__}") from None
