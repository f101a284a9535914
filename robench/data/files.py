"""Finding files, and what every reader does when one cannot be read."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robench.data.dataset import listed
from robench.errors import UsageError


@contextmanager
def reading(origin: object) -> Iterator[None]:
    """Turn the ways in which a missing or damaged file fails into one sentence."""
    try:
        yield
    except UsageError:
        raise
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{origin} is not {error.encoding.upper()} text; save it as UTF-8, or name its encoding "
            "with an option such as encoding=cp1252 or encoding=utf-16."
        ) from error
    except (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
        raise UsageError(f"{origin} cannot be read: {cause}.") from error


def files_like(folder: Path, pattern: str) -> list[Path]:
    """The files whose names match, in any case. Hidden ones, such as macOS's `._` copies, do not count."""
    named = (path for path in folder.iterdir() if re.fullmatch(pattern, path.name, re.IGNORECASE))
    return sorted(path for path in named if path.is_file() and not path.name.startswith("."))


def only_file(folder: Path, pattern: str, option: str) -> Path | None:
    """The one file whose name matches, if there is any."""
    found = files_like(folder, pattern)
    if len(found) > 1:
        names = listed([path.name for path in found])
        raise UsageError(f"{folder} holds {names}; say which one to read with {option}=FILE.")
    return found[0] if found else None
