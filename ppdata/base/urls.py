"""URLs, and keeping their secrets out of messages."""

import re
from dataclasses import dataclass
from urllib.parse import quote

_STARTS_WITH_A_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")  # a single letter would be a drive of Windows
# The second form is for a password with a slash, as a secret key may have. A port followed by a path is not one.
_USER_AND_PASSWORD = re.compile(r"(?<=://)(?:[^/\s]+@|[^/:\s]+:(?!\d+/)[^\s@]{1,200}@)")
_QUERY = re.compile(r"""((?:://|url: /)[^\s?'"]*)\?[^\s'"]*=(?:[^\s'"]*[^\s'":,.)])?""")
_WEB_SCHEMES = ("http://", "https://")


def is_url(text: str) -> bool:
    return "://" in text and _STARTS_WITH_A_SCHEME.match(text) is not None


def is_web_url(text: str) -> bool:
    return text.startswith(_WEB_SCHEMES)


def without_secrets(text: str) -> str:
    """Hide the user, the password and the query of each URL in the text. A signed URL has its signature in the query.

    For example, `https://me:word@host/a.png?Signature=x` becomes `https://***@host/a.png?***`.
    """
    if "/" not in text:
        return text
    return _USER_AND_PASSWORD.sub("***@", _QUERY.sub(r"\1?***", text))


@dataclass(frozen=True, repr=False)
class Url:
    """A URL that is safe to print. Only `address` has its secrets. Its methods are named like those of a `Path`."""

    address: str

    def __str__(self) -> str:
        return without_secrets(self.address)

    def __repr__(self) -> str:
        return repr(str(self))

    def __truediv__(self, name: str) -> "Url":
        """A query stays at the end, because some services sign a whole folder."""
        path, query = self._path_and_query()
        if is_web_url(path):
            name = quote(name, safe="/*")
        return Url(f"{path.rstrip('/')}/{name}{query}")

    @property
    def name(self) -> str:
        path, _ = self._path_and_query()
        return path.rpartition("/")[2]

    @property
    def parent(self) -> "Url":
        """The folder, without a query. The signature of one file is not valid for its neighbors."""
        path, _ = self._path_and_query()
        return Url(path.rpartition("/")[0])

    def with_name(self, name: str) -> "Url":
        _, query = self._path_and_query()
        return Url(self.parent.address + query) / name

    def _path_and_query(self) -> tuple[str, str]:
        if not is_web_url(self.address):
            return self.address, ""
        path, question_mark, query = self.address.partition("?")
        return path, question_mark + query
