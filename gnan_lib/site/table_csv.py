"""A table's numbers, one a row, read from the notations that the book's cells use."""

import re
from collections.abc import Iterator
from html import unescape
from typing import Any

import pandas as pd

from gnan_lib.site.markup import as_text

_NUMBER = r"[+-]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[+-]?\d+)?"
_QUANTITY = re.compile(
    rf"(?:(?P<part>[^:]+):\ |(?P<word>[a-z_ ]+)\ )?(?P<value>{_NUMBER})"
    rf"(?:\ of\ (?P<out_of>{_NUMBER}))?(?:\ ?(?P<unit>[%×]|[A-Za-zµ]+))?"
    rf"(?:\ ±\ (?P<std>{_NUMBER}))?(?:\ \[(?P<low>{_NUMBER}),\ (?P<high>{_NUMBER})\])?"
    rf"(?:\ \(n\ =\ (?P<n>{_NUMBER})\))?(?:\ \((?P<ratio>{_NUMBER})×\))?"
    rf"(?:\ \((?P<bracketed>{_NUMBER})\))?(?P<note>[†*]+|\ \(.*\))?"
)
_NUMBERS = ["value", "std", "low", "high", "out_of", "n", "ratio", "bracketed"]
_PAIRS = {" → ": ("before", "after"), " to ": ("from", "to")}
_SECONDS = {"µs": 1e-6, "ms": 1e-3, "min": 60.0}


def words(markup: str) -> str:
    """A line of HTML as text, with a run count in brackets."""
    text = re.sub(r"<sub[^>]*>&nbsp;(\d+)</sub>", r" (n = \1)", markup).replace("<br>", " ")
    return " ".join(unescape(re.sub("</?[a-z][^>]*>", "", text)).split())


def _quantities(line: str) -> Iterator[dict[str, Any]]:
    """``3 / 1``, ``80.5 → 85.1`` and ``lr 0.1, k 5`` are two parts each; other words are text."""
    if share := re.fullmatch(r"(.+) \((\d+) ?% ([^()]+)\)", line):  # Such as 0.3 (13% < 0).
        yield from _quantities(share[1])
        yield {"part": share[3], "value": float(share[2]), "unit": "%"}
        return
    parts = re.split(r" (?:[/→×]|to) |[,;] (?![^\[(]*[\])])", line.replace("−", "-"))
    found = [_QUANTITY.fullmatch(part) for part in parts]
    # A list of settings may hold a word or two among its numbers.
    if not all(found) and not any(match and match["word"] for match in found[1:]):
        yield {"text": line}
        return
    places = next((p for sign, p in _PAIRS.items() if sign in line and len(parts) == 2), None)
    for place, (text, match) in enumerate(zip(parts, found, strict=True)):
        if match is None:
            yield {"text": text}
            continue
        row: dict[str, Any] = {k: float(match[k].replace(",", "")) for k in _NUMBERS if match[k]}
        part = places[place] if places else str(place + 1) if len(parts) > 1 else None
        row |= {"part": match["part"] or match["word"] or part, "unit": match["unit"]}
        if scale := _SECONDS.get(match["unit"]):  # One unit a column, so that times compare.
            row |= {key: row[key] * scale for key in _NUMBERS[:4] if key in row} | {"unit": "s"}
        yield row | {"text": match["note"] and match["note"].strip()}


def tidy(cells: pd.DataFrame, caption: str) -> pd.DataFrame:
    """One row for each number in these cells of HTML, with only the columns that any row fills."""
    rows = [
        {"row": words(name), "column": words(heading)} | quantity
        for name, row in cells.iterrows()
        for heading, cell in row.items()
        for line in map(words, cell.split("<br>"))
        if line not in ("", "–")
        for quantity in _quantities(line)
    ]
    frame = pd.DataFrame(rows, columns=["row", "column", "part", *_NUMBERS, "unit", "text"])
    frame = frame.dropna(axis=1, how="all") if rows else frame
    return frame.rename(columns={"bracketed": "paper"} if "paper" in caption else {})


def csv(numbers: pd.DataFrame) -> str:
    """With text kept as text."""
    inert = numbers.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    return inert.to_csv(index=False, float_format="%.10g", lineterminator="\n")
