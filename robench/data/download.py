"""Fetching the files of the named data sets."""

import hashlib
import os
from pathlib import Path

from robench.data.files import reading
from robench.errors import UsageError

TIMEOUT_SECONDS = 30


def data_folder() -> Path:
    """`ROBENCH_DATA`, or else the user's cache folder."""
    if folder := os.environ.get("ROBENCH_DATA"):
        return Path(folder).expanduser()
    import pooch

    return Path(pooch.os_cache("robench"))


def fetch(url: str, sha256: str) -> Path:
    """The file in the data folder, downloaded if it is not there. A file that is there is never replaced."""
    path = data_folder() / url.rpartition("/")[2]
    with reading(path):
        if not path.exists():
            return _download(url, sha256, path)
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != sha256:
        raise UsageError(
            f"{path} is cut short or differs from the published file (its checksum is wrong); "
            f"move it away and run again, or replace it with {url}"
        )
    return path


def _download(url: str, sha256: str, path: Path) -> Path:
    import pooch
    import requests

    try:
        # pooch writes to a temporary file, and moves it into place only once the checksum matches.
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)
        pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, downloader=downloader)
    except requests.HTTPError as error:
        cause = f"the server answered {str(error).partition(' for url')[0]}"
    except requests.exceptions.ChunkedEncodingError:
        cause = "the transfer was cut short"
    except requests.RequestException:
        cause = "the server could not be reached"
    except OSError as error:
        cause = f"the folder cannot be written to: {error.strerror or 'permission denied'}"
    except ValueError:
        cause = "what arrived is cut short or has the wrong checksum"
    else:
        return path
    raise UsageError(
        f"Could not download {path.name} ({cause}); save {url} as {path} "
        "or set ROBENCH_DATA to a folder that holds it."
    )
