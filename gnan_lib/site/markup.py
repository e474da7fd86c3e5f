"""HTML and CSV that the book and the commands' reports share. It needs no extra."""

import base64
import re
from html import escape
from urllib.parse import quote

_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #22272e; background: #fff;
  max-width: 52rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; font-size: 1.25rem }
figure { margin: 1.2rem 0 }
figcaption { color: #57606a; font-size: .9rem; margin-top: .4rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem 1.2rem .3rem 0; text-align: left; border-bottom: 1px solid #e8ebef }
thead th { border-color: #8b949e }
"""


def as_text(text: str) -> str:
    """A cell that no spreadsheet will run: an apostrophe goes before anything like a formula."""
    formula = re.match(r"'*\s*[=+\-@]", text) and not re.fullmatch(r"[+-]?\d+([.,]\d+)?", text)
    return f"'{text}" if formula else text


def image_figure(png: bytes, caption: str, alt: str, rem: int = 52) -> str:
    """An image inside the page, at most ``rem`` wide. The caption and ``alt`` are plain text."""
    source = base64.b64encode(png).decode()
    return (
        f'<figure class="study-figure"><img src="data:image/png;base64,{source}" '
        f'alt="{escape(alt)}" style="width:100%;max-width:{rem}rem">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def table_figure(table: str, caption: str, name: str, csv: str, latex: str) -> str:
    """A table of HTML, whose plain caption ends in links to ``name.csv`` and ``name.tex``."""
    links = " · ".join(
        f'<a download="{name}.{end}" href="data:text/plain;charset=utf-8,{quote(text)}">{kind}</a>'
        for kind, end, text in [("CSV", "csv", csv), ("LaTeX", "tex", latex)]
    )
    return (
        f'<figure class="study-table"><div style="overflow-x:auto">{table}</div>'
        f"<figcaption>{escape(caption)} {links}</figcaption></figure>"
    )


def document(title: str, body: str, style: str = "") -> str:
    """A page that needs no other file. ``title`` is plain text."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}{style}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n{body}\n</body></html>\n"
    )
