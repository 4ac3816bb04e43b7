"""Project Gutenberg's mirrors: where they keep a book, and the search through them for it.

A mirror is a folder or a server. Project Gutenberg allows no robots on its main site, so that is
never a default, and it is asked slowly if a user names it.
"""

import io
import os
import re
import threading
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from posixpath import basename
from typing import NamedTuple, Protocol, TypeVar
from urllib.parse import unquote, urlsplit

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import sha256_bytes, stable_read
from gutenbpe.common.wording import progress
from gutenbpe.gutenberg.replay import MAX_BOOK_BYTES

MAIN_SITE = "https://www.gutenberg.org"

# A book's folder, in each layout. Generated files are named pgN.*, and the others N*.*.
WEBSITE_GENERATED, WEBSITE_FILES = "cache/epub/{n}", "files/{n}"
RSYNC_GENERATED, RSYNC_MAIN = "{n}", "{shelf}/{n}"

_MISSES_BEFORE_DOUBT = 6


MAIN_SITE_HOSTS = frozenset({"www.gutenberg.org", "gutenberg.org"})
MAIN_SITE_GAP_SECONDS = 2.0
MAIN_SITE_BOOKS = 100
"""Our own limit, to spare a user a block. The site's policy grants no such allowance."""


BOOKS_AT_A_TIME = 4

WEB_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype|!--|\?xml|[a-z][a-z0-9]*[\s>])", re.I)
BOOK_END = re.compile(rb"^[ \t*]*end of [^\n]{0,10}project gutenberg", re.I | re.M)

Item = TypeVar("Item")
Result = TypeVar("Result")


class Place(NamedTuple):
    """One way in which a mirror may keep its books."""

    folder: str
    is_generated: bool = False
    is_zipped: bool = False

    def path(self, ebook: int, name: str) -> str:
        folder = self.folder.format(n=ebook, shelf="/".join(str(ebook)[:-1] or "0"))
        return f"{folder}/{name.removesuffix('.txt') + '.zip' if self.is_zipped else name}"


GENERATED = (Place(WEBSITE_GENERATED, True), Place(RSYNC_GENERATED, True))
WEBSITE = (GENERATED[0], Place(WEBSITE_FILES))
SHELVES = (Place(RSYNC_MAIN), Place(RSYNC_MAIN, is_zipped=True))
ON_A_SERVER = (*GENERATED, Place(WEBSITE_FILES), *SHELVES)
IN_A_FOLDER = (
    *ON_A_SERVER,
    Place("epub/{n}", is_generated=True),
    Place("{n}"),
    *(Place(folder, is_zipped=True) for folder in (WEBSITE_FILES, "{n}")),
)
"""Looking in a folder costs nothing, so the layouts of partial copies are tried too."""

DEFAULT_MIRRORS = {
    "https://gutenberg.pglaf.org": (GENERATED[0], SHELVES[0]),
    "https://mirror.cs.odu.edu/gutenberg-epub": (GENERATED[1],),
    "https://mirror.cs.odu.edu/gutenberg": (SHELVES[0],),
}
"""Two of those in Project Gutenberg's list, MIRRORS.ALL. The second keeps each module apart."""


def source_url(path: str) -> str:
    """Return the canonical address of a file, whichever mirror it came from.

    >>> source_url("1/6/6/1661/1661-0.txt")
    'https://www.gutenberg.org/dirs/1/6/6/1661/1661-0.txt'
    """
    return f"{MAIN_SITE}/dirs/{path}" if re.match(r"[0-9]/", path) else f"{MAIN_SITE}/{path}"


def landing_page(ebook: int) -> str:
    return f"{MAIN_SITE}/ebooks/{ebook}"


class Candidate(NamedTuple):
    path: str
    """What to ask the mirror for."""
    pin: str
    """The text's own path in a full mirror, which is what a pin holds."""
    place: Place | None = None


class Layout:
    """The places in which one mirror is searched, and which of them have served in this run."""

    def __init__(self, places: Sequence[Place], *, learns: bool = False) -> None:
        self._places = places
        self._learns = learns
        self._served: set[Place] = set()
        self._misses: Counter[Place] = Counter()

    def candidates(self, ebook: int, pinned: str | None = None) -> list[Candidate]:
        """List the paths to try: the pinned one, then UTF-8, 8-bit, ASCII, and doubted ones.

        >>> [each.path for each in Layout(SHELVES[:1]).candidates(1661)]
        ['1/6/6/1661/1661-0.txt', '1/6/6/1661/1661-8.txt', '1/6/6/1661/1661.txt']
        """
        names = [f"pg{ebook}.txt", f"{ebook}-0.txt", f"{ebook}-8.txt", f"{ebook}.txt"]
        found = [each for name in names for each in self.for_name(ebook, name)]
        if pinned:
            same = [each for each in found if basename(each.pin) == basename(pinned)]
            # A pin that is in none of the usual layouts was written by hand.
            is_usual = any(pinned == place.path(ebook, basename(pinned)) for place in IN_A_FOLDER)
            first = same if same and is_usual else [Candidate(pinned, pinned), *same]
            first.sort(key=lambda each: each.path != pinned)
            found = list(dict.fromkeys([*first, *found]))
        return sorted(found, key=self.doubts)

    def for_name(self, ebook: int, name: str) -> list[Candidate]:
        is_generated = name.startswith("pg")
        places = [place for place in self._places if place.is_generated == is_generated]
        found = []
        for place in sorted(places, key=lambda place: place not in self._served):
            usual = WEBSITE_GENERATED if is_generated else WEBSITE_FILES
            home = Place(RSYNC_MAIN if place.folder == RSYNC_MAIN else usual)
            found.append(Candidate(place.path(ebook, name), home.path(ebook, name), place))
        return found

    def in_generated_root(self, path: str) -> list[str]:
        """Return where a file may be that stands beside the generated books' folders."""
        roots = (place.folder.removesuffix("{n}") for place in self._places if place.is_generated)
        return [root + path for root in roots]

    def doubts(self, candidate: Candidate) -> bool:
        """Tell whether its place has only ever disappointed, while another has served."""
        place = candidate.place
        if place is None or place in self._served or not self._served:
            return False
        return self._misses[place] >= _MISSES_BEFORE_DOUBT

    def note(self, candidate: Candidate, *, found: bool) -> None:
        if self._learns and candidate.place:
            if found:
                self._served.add(candidate.place)
            else:
                self._misses[candidate.place] += 1


class MirrorError(GutenbpeError):
    """A mirror failed, as opposed to lacking a file. Its other paths aren't worth trying."""


def too_large(limit: int) -> MirrorError:
    return MirrorError(f"the file is over the limit of {limit >> 20} MiB")


class Mirror(Protocol):
    name: str
    is_remote: bool
    layout: Layout
    reached: bool
    """Whether it has answered anything, even with an error."""

    def fetch(self, path: str, limit: int, looks_whole: Callable[[bytes], bool]) -> bytes | None:
        """Return the file, or None if the mirror lacks it.

        `looks_whole` judges a reply whose end can't be told from a broken connection.
        """


class FolderMirror:
    is_remote = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.layout = Layout(IN_A_FOLDER)
        self.name = os.path.abspath(folder)
        # An empty folder is what a share that isn't mounted looks like.
        self.reached = os.access(folder, os.R_OK) and folder.is_dir() and bool(os.listdir(folder))

    def fetch(self, path: str, limit: int, looks_whole: Callable[[bytes], bool]) -> bytes | None:
        if not self.reached:
            if self._folder.is_file():
                raise MirrorError("it is a file, not a folder; if it is an archive, unpack it")
            raise MirrorError("the folder is missing, empty or unreadable")
        file = self._folder / path
        try:
            if not file.is_file():
                return None
            if file.stat().st_size > limit:
                raise too_large(limit)
            with stable_read(file) as stream:
                return stream.read()
        except (OSError, GutenbpeError) as error:
            raise MirrorError(f"{path}: {getattr(error, 'strerror', error)}") from None


def is_main_site(url: str) -> bool:
    return (urlsplit(url).hostname or "").rstrip(".") in MAIN_SITE_HOSTS


class Pace:
    """Holds back every thread that wants one server, as when it has sent Retry-After."""

    def __init__(self) -> None:
        self._not_before = 0.0

    def hold(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def wait(self) -> None:
        while (seconds := self._not_before - time.monotonic()) > 0:
            time.sleep(seconds)


class MainSiteLimits:
    """Allows the main site one request at a time, a gap after each, and few books in a run.

    The limits go by the address asked, so they hold for a mirror that redirects there too.
    """

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._pace = Pace()
        self._books: set[str] = set()

    @contextmanager
    def request(self, url: str, book: str, mirror: Pace) -> Iterator[None]:
        main_site = is_main_site(url)
        with self._turn if main_site else nullcontext():
            if main_site:
                self._admit(book)
                self._pace.wait()
            mirror.wait()
            try:
                yield
            finally:
                if main_site:
                    self._pace.hold(MAIN_SITE_GAP_SECONDS)

    def _admit(self, book: str) -> None:
        if not self._books:
            warn(
                "Project Gutenberg's main site is for people only, and may block your address for "
                f"any automated use ({MAIN_SITE}/policy/robot_access.html); set GUTENBERG_MIRROR "
                "to a mirror, or unset it"
            )
        if book not in self._books and len(self._books) >= MAIN_SITE_BOOKS:
            raise MirrorError(
                f"Project Gutenberg's main site is asked for at most {MAIN_SITE_BOOKS} books "
                "in a run; set GUTENBERG_MIRROR to a mirror"
            )
        self._books.add(book)


def looks_like_whole_zip(data: bytes) -> bool:
    return data.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(data))


def unzip_book(data: bytes, name: str, limit: int) -> bytes:
    """Return the member called `name`, or else the only text file. Nothing is written to disk."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            texts = [each for each in archive.infolist() if each.filename.lower().endswith(".txt")]
            texts = [each for each in texts if basename(each.filename).lower() == name] or texts
            if len(texts) != 1:
                raise GutenbpeError(f"the zip file holds {len(texts)} text files, not one {name}")
            # With other methods, Python would unpack a block whole, whatever size is asked for.
            if texts[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise GutenbpeError("the zip file is not packed with deflate; unpack it by hand")
            with archive.open(texts[0]) as member:
                text = member.read(limit + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise GutenbpeError(f"the zip file can't be read: {error}") from None
    if len(text) > limit:
        raise too_large(limit)
    return text


class Sources:
    """The folder `local` if it exists, then GUTENBERG_MIRROR or else the default mirrors."""

    def __init__(self, local: Path) -> None:
        self._outside = self.outside()
        self.mirrors = [FolderMirror(local), *self._outside] if local.is_dir() else self._outside

    @staticmethod
    def outside() -> list[Mirror]:
        addresses = _addresses(os.environ.get("GUTENBERG_MIRROR", "").strip())
        limits = MainSiteLimits()
        return [_open(address, places, limits) for address, places in addresses.items()]

    @property
    def reached(self) -> bool:
        """Whether any mirror besides the local folder has answered."""
        return any(mirror.reached for mirror in self._outside)


def _addresses(chosen: str) -> Mapping[str, Sequence[Place]]:
    return {chosen: ON_A_SERVER} if chosen else DEFAULT_MIRRORS


def _open(address: str, places: Sequence[Place], limits: MainSiteLimits) -> Mirror:
    if "://" not in address:
        return FolderMirror(Path(os.path.expanduser(address)))
    try:
        url = urlsplit(address)
    except ValueError:
        url = urlsplit("")
    if url.scheme == "file":
        return FolderMirror(Path(unquote(url.path)))
    if url.scheme not in ("http", "https") or not url.hostname:
        raise GutenbpeError(
            "GUTENBERG_MIRROR must be a folder, or an address that starts with http:// or "
            "https://; copy an rsync or FTP mirror into a folder first"
        )
    from gutenbpe.gutenberg.web import WebMirror  # requests is slow to import

    return WebMirror(address, limits, WEBSITE if is_main_site(address) else places)


@dataclass(frozen=True)
class Copy:
    mirror: Mirror
    path: str
    """The path as a pin gives it, whichever layout the mirror has."""
    data: bytes


class Search:
    """The search for one file. It keeps what went wrong on the way, to explain a failure."""

    def __init__(self, limit: int, looks_whole: Callable[[bytes], bool]) -> None:
        self._limit = limit
        self._looks_whole = looks_whole
        self._problems: list[str] = []
        self.found_any = False

    @classmethod
    def for_book(cls, pin: str | None = None) -> "Search":
        def looks_whole(data: bytes) -> bool:
            ends_well = data.endswith(b"\n") and BOOK_END.search(data) is not None
            return ends_well or looks_like_whole_zip(data) or sha256_bytes(data) == pin

        return cls(MAX_BOOK_BYTES, looks_whole)

    def copies(
        self,
        mirror: Mirror,
        candidates: Sequence[Candidate],
        can_do_without: Callable[[], bool] = lambda: False,
    ) -> Iterator[Copy]:
        """Yield each candidate that the mirror has, fetched only when the caller asks for more.

        Places that the mirror doesn't seem to have are skipped while `can_do_without` is true.
        """
        absent, yielded = 0, set()
        for candidate in candidates:
            is_zipped = candidate.path.endswith(".zip")
            if (is_zipped and candidate.pin in yielded) or (
                mirror.layout.doubts(candidate) and can_do_without()
            ):
                continue
            try:
                data = mirror.fetch(candidate.path, self._limit, self._is_complete)
            except MirrorError as error:
                self._problems.append(f"{mirror.name}: {error}")
                return
            mirror.layout.note(candidate, found=data is not None and not WEB_PAGE.match(data))
            if data is None:
                absent += 1
                continue
            try:
                if WEB_PAGE.match(data):
                    raise GutenbpeError("it is an HTML page")
                data = unzip_book(data, basename(candidate.pin), self._limit) if is_zipped else data
            except GutenbpeError as error:
                self._problems.append(f"{mirror.name}/{candidate.path}: {error}")
                continue
            self.found_any = True
            yielded.add(candidate.pin)
            yield Copy(mirror, candidate.pin, data)
        if candidates and absent == len(candidates):
            others = " or the other usual paths" if candidates[1:] else ""
            self._problems.append(f"{mirror.name}: not found at {candidates[0].path}{others}")

    def reject(self, copy: Copy, reason: object) -> None:
        self._problems.append(f"{copy.mirror.name}/{copy.path}: {reason}")

    def explain(self) -> str:
        return "; ".join(self._problems)

    def _is_complete(self, data: bytes) -> bool:
        return WEB_PAGE.match(data) is not None or self._looks_whole(data)


def fetch_each(
    fetch: Callable[[Item], Result], items: Sequence[Item], threads: int = BOOKS_AT_A_TIME
) -> Iterator[Result]:
    """Run `fetch` on a few books at a time, and yield the results as they come.

    Unlike an executor's, this pool's threads don't hold up Ctrl-C while a mirror stalls.
    """
    with ThreadPool(threads) as pool, progress("books", len(items), "book") as advance:
        for result in pool.imap_unordered(fetch, items):
            advance(1)
            yield result


def list_failures(failures: Iterable[tuple[int, str]]) -> str:
    """Give a line for each reason, so that a dead mirror is reported only once."""
    books: dict[str, list[str]] = {}
    for ebook, reason in sorted(failures):
        books.setdefault(reason, []).append(str(ebook))
    return "".join(
        f"\n  ebook{'s' if ebooks[1:] else ''} {', '.join(ebooks)}: {reason}"
        for reason, ebooks in books.items()
    )
