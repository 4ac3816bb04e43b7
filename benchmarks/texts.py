"""The texts that the speed benchmark runs on, each as documents joined by the separator."""

import sysconfig
from collections.abc import Iterable
from pathlib import Path

SEPARATOR = b"<|endoftext|>"
FORTUNES = Path("/usr/share/games/fortunes")


def books(mirror: Path) -> bytes:
    """Every file of a mirror folder in path order, with no byte-order mark, and LF for CRLF."""
    files = sorted(mirror.rglob("*.txt"), key=str)
    return SEPARATOR.join(
        file.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n") for file in files
    )


def others() -> dict[str, bytes]:
    """Empty where Debian's fortunes-zh or fortunes-ru is not installed."""
    library = Path(sysconfig.get_path("stdlib"))
    code = (file for file in library.rglob("*.py") if "site-packages" not in file.parts)
    russian = (file for file in FORTUNES.glob("ru/*") if file.suffix not in (".dat", ".u8"))
    chinese = _joined(FORTUNES / name for name in ("chinese", "song100", "tang300"))
    # Its one large file is cut at every hundredth saying, so that the peers can use their threads.
    sayings = chinese.split(b"\n%\n")
    parts = (b"\n%\n".join(sayings[at : at + 100]) for at in range(0, len(sayings), 100))
    return {"Chinese": SEPARATOR.join(parts), "Russian": _joined(russian), "Python": _joined(code)}


def _joined(files: Iterable[Path]) -> bytes:
    texts = (file.read_bytes() for file in sorted(files) if file.is_file())
    return SEPARATOR.join(text.decode(errors="ignore").encode() for text in texts)
