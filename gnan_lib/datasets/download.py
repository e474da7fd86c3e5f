"""Fetch pinned files, and refuse any that is not the published one."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pooch
import requests
from tqdm import tqdm

from gnan_lib.errors import DataError
from gnan_lib.files import atomic

RETRIES = 6
"""pooch waits a second longer before each: 21 seconds in all."""
_BUSY = (408, 429, 500, 502, 503, 504)
_SIGNATURES = {".gz": b"\x1f\x8b", ".npz": b"PK", ".zip": b"PK"}


class Remote(NamedTuple):
    """A file's address and, if every copy has the same bytes, the start of its SHA-256."""

    url: str
    sha256: str = ""


class _Hopeless(Exception):
    """A failure that waiting will not mend. pooch tries again after any error of requests'."""


def _is_plausible(file: Path, name: str, remote: Remote) -> bool:
    """Proxies and sign-in portals send their own pages with status 200."""
    if remote.sha256:
        return pooch.file_hash(file).startswith(remote.sha256)
    with file.open("rb") as content:
        start = content.read(256).lstrip()
    return start[:1] not in (b"", b"<") and start.startswith(
        _SIGNATURES.get(Path(name).suffix, b"")
    )


def _attempt(name: str, remote: Remote, url: str, target: str, owner: pooch.Pooch) -> None:
    # pooch's own scratch file is readable by its owner alone, which would spoil a shared folder.
    with (
        atomic(Path(target)) as scratch,
        tqdm(desc=name, total=1, unit="B", unit_scale=True, leave=False) as bar,
    ):
        try:
            pooch.HTTPDownloader(bar, chunk_size=2**16, timeout=30)(url, scratch, owner)
        except requests.HTTPError as error:
            if error.response is not None and error.response.status_code in _BUSY:
                raise
            raise _Hopeless(error) from error
        except requests.ConnectionError as error:
            raise _Hopeless(f"{type(error).__name__}: {error}") from error
        if not _is_plausible(scratch, name, remote):
            raise _Hopeless(f"{url} sent something other than the published {name}")


def fetch(folder: Path, files: Mapping[str, Remote]) -> None:
    """Make sure that ``folder`` holds these files, intact, downloading those that it lacks.

    A busy server or a transfer that breaks off is tried again. Nothing wrong is kept.
    """
    # pooch knows only whole hashes, so the pins are checked here.
    urls = {name: remote.url for name, remote in files.items()}
    source = pooch.Pooch(folder, "", dict.fromkeys(files), urls, retry_if_failed=RETRIES)
    for name, remote in files.items():
        path = folder / name
        if not path.exists():
            try:
                source.fetch(name, downloader=partial(_attempt, name, remote))
            except (requests.RequestException, _Hopeless) as error:
                listing = "\n".join(
                    f"  {other}  from {url}"
                    for other, url in urls.items()
                    if not (folder / other).exists()
                )
                raise DataError(
                    f"Could not download {name} ({error}).\nPut these files in {folder}:\n{listing}"
                ) from error
        elif remote.sha256 and not _is_plausible(path, name, remote):
            raise DataError(
                f"{path} is truncated or altered. Delete it, and it will be downloaded again from "
                f"{remote.url}"
            )
