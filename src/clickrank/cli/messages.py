"""Making the library's sentences fit a terminal."""

import re
from collections.abc import Collection

MEASURES = ("click", "purchase", "revenue")  # with a number, as in click=1, these are an objective and not options


def flag_of(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def with_flags(message: str, keywords: Collection[str]) -> str:
    """Write these keywords as their flags: `click=` as `--click`, and `debias='none'` as `--debias none`."""

    def rewrite(match: re.Match[str]) -> str:
        keyword, word, number = match.group("keyword", "word", "number")
        if keyword not in keywords or (number and keyword in MEASURES):
            return match[0]
        return f"{flag_of(keyword)} {word or number or ''}".rstrip()

    message = re.sub(r"\b\w+= \((--[\w-]+)\)", r"\1", message)
    value = r"""(?:['"](?P<word>[\w.-]+)['"]|(?P<number>\d+(?:\.\d+)?|True|False)\b|(?=[ .,;:)]|$))"""
    return re.sub(rf"(?<![^ (])(?P<keyword>[a-z_]+)={value}", rewrite, message)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
