"""What every reader does when a file cannot be read."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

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
