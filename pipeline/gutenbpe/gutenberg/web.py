"""A mirror over HTTP, with a bound on every wait, retry, redirect and byte."""

import gzip
import io
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from posixpath import dirname
from urllib.parse import quote, urljoin, urlsplit

import requests
from urllib3 import Retry, exceptions

from gutenbpe import __version__
from gutenbpe.common.errors import warn
from gutenbpe.gutenberg.mirrors import (
    Layout,
    MainSiteLimits,
    MirrorError,
    Pace,
    Place,
    is_main_site,
    too_large,
)

USER_AGENT = f"gutenbpe/{__version__} (automated download of books to train a tokenizer)"
CONNECT_SECONDS = 5.0
STALL_SECONDS = 10.0
SLOWEST_BYTES_PER_SECOND = 2048
"""It applies after STALL_SECONDS, since a reply that only trickles would never time out."""
ATTEMPTS = 4
FIRST_BACKOFF_SECONDS = 0.5
"""It doubles each time. Retry skips this first wait, so the attempts are 0, 1 and 2 s apart."""
LONGEST_RETRY_AFTER_SECONDS = 120
MAX_REDIRECTS = 5
FAILURES_BEFORE_GIVING_UP = 8
"""After so many files in a row have failed, a mirror is left alone."""

READ_BYTES = 1 << 16
# Object stores answer 403 for a file that they lack.
ABSENT = frozenset({403, 404, 410})
BUSY = frozenset({408, 425, 429, 500, 502, 503, 504})


class _TryAgain(MirrorError):
    """A failure that may pass."""


class _Stalled(_TryAgain):
    """The slowest way to fail, so a mirror that has never answered gets just two of these."""


class _Session(requests.Session, threading.local):
    """Each thread has its own connections and cookies."""

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Leave redirects to us: requests reads their bodies whole, and knows no rate limit."""


class WebMirror:
    is_remote = True

    def __init__(self, url: str, limits: MainSiteLimits, places: Sequence[Place]) -> None:
        self.layout = Layout(places, learns=True)
        self._base = url.rstrip("/")
        parts = urlsplit(self._base)
        self.name = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()  # no password
        self.reached = False
        self._limits = limits
        self._pace = Pace()
        self._session = _Session()
        self._failures = 0
        self._given_up: str | None = None

    def fetch(self, path: str, limit: int, looks_whole: Callable[[bytes], bool]) -> bytes | None:
        # Mounted on the session, Retry would miss a body that fails, read error pages of any
        # size, and pass by the main site's limits. So it is driven from here.
        retry = Retry(ATTEMPTS - 1, backoff_factor=FIRST_BACKOFF_SECONDS)
        while not self._given_up:
            try:
                data = self._follow(path, limit, looks_whole)
                self._failures = 0
                return data
            except _TryAgain as error:
                if retry.history and isinstance(error, _Stalled) and not self.reached:
                    raise self._give_up(f"{error}, and has never answered") from None
                try:
                    retry = retry.increment(error=error)
                except exceptions.MaxRetryError:
                    self._failures += 1
                    if self._failures >= FAILURES_BEFORE_GIVING_UP:
                        self._give_up(f"left alone after failing again and again: {error}")
                    raise MirrorError(f"{error} ({ATTEMPTS} attempts)") from None
                retry.sleep()
        raise MirrorError(self._given_up)

    def _give_up(self, reason: str) -> MirrorError:
        """Return the error after which the mirror is left alone for the rest of the run."""
        self._given_up = reason
        return MirrorError(reason)

    def _follow(self, path: str, limit: int, looks_whole: Callable[[bytes], bool]) -> bytes | None:
        url = f"{self._base}/{quote(path)}"
        book = dirname(path).rpartition("/")[2]  # every layout has a folder named for the book
        try:
            for _ in range(MAX_REDIRECTS + 1):
                with self._limits.request(url, book, self._pace), self._get(url) as response:
                    self.reached = True
                    if not response.is_redirect:
                        found = self._has_file(response)
                        return _read_body(response, limit, looks_whole) if found else None
                    url = urljoin(url, response.headers["Location"])
        except MirrorError:
            raise
        except ValueError as error:
            raise MirrorError(f"the address is not valid: {error}") from None
        except (OSError, exceptions.HTTPError) as error:
            raise self._network_failure(error) from None
        raise MirrorError(f"more than {MAX_REDIRECTS} redirects, as in a loop")

    def _get(self, url: str) -> requests.Response:
        return self._session.get(
            url,
            headers={"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"},
            timeout=(CONNECT_SECONDS, STALL_SECONDS),
            stream=True,
        )

    def _has_file(self, response: requests.Response) -> bool:
        status = response.status_code
        answer = f"it answered {status} {response.reason[:40]}".strip()
        if status in BUSY:
            self._heed_retry_after(response, answer)
            raise _TryAgain(answer)
        if status == 403 and is_main_site(response.url):
            raise self._give_up(f"{answer}; it blocks robots, so set GUTENBERG_MIRROR to a mirror")
        if status != 200 and status not in ABSENT:
            raise MirrorError(answer)
        return status == 200

    def _heed_retry_after(self, response: requests.Response, answer: str) -> None:
        """Make every thread wait, since Retry's own sleep would hold back only this one."""
        try:
            seconds = Retry().get_retry_after(response.raw) or 0
        except (exceptions.InvalidHeader, ValueError, OverflowError):
            return
        if seconds > LONGEST_RETRY_AFTER_SECONDS:
            raise self._give_up(
                f"{answer}, and asks for {seconds:.0f} s of rest; run again after that"
            )
        if seconds > STALL_SECONDS:
            warn(f"waiting {seconds:.0f} s, as {self.name} asks")
        self._pace.hold(seconds)

    def _network_failure(self, error: Exception) -> MirrorError:
        """Classify a failure. It is final if the mirror has never answered and can't be reached."""
        cause = error.args[0] if isinstance(error, OSError) and error.args else error
        if isinstance(cause, exceptions.ReadTimeoutError):
            return _Stalled(f"it stalled for {STALL_SECONDS:g} s")
        if isinstance(cause, exceptions.ProtocolError):
            return _TryAgain("the connection broke before the reply was complete")
        reason = f"cannot connect: {_root_cause(error)}"
        return _TryAgain(reason) if self.reached else self._give_up(reason)


def _root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return str(getattr(error, "strerror", None) or error)


def _read_body(
    response: requests.Response, limit: int, looks_whole: Callable[[bytes], bool]
) -> bytes:
    length = response.raw.length_remaining
    if (length or 0) > limit:
        raise too_large(limit)
    body, started = io.BytesIO(), time.monotonic()
    while block := response.raw.read1(READ_BYTES, decode_content=False):
        body.write(block)
        if body.tell() > limit:
            raise too_large(limit)
        if time.monotonic() - started > STALL_SECONDS + body.tell() / SLOWEST_BYTES_PER_SECOND:
            raise _TryAgain("the reply came too slowly")
    data = body.getvalue()
    if data and response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip"):
        try:  # urllib3 would not mind a stream that is cut off
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise _TryAgain("the compressed reply was damaged or cut short") from None
        if len(data) > limit:
            raise too_large(limit)
        return data
    if length is None and not response.raw.chunked and not looks_whole(data):
        raise _TryAgain("the reply gave no length, and seems cut short")
    return data
