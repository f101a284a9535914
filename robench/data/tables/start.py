"""Where a table starts, below any title and comments, and which delimiter it uses."""

from collections.abc import Callable, Iterator, Sequence

from robench.data.tables.text import DELIMITERS, Line, TextFile, TextTable

Test = Callable[[list[str]], bool]


def matches(lines: Sequence[Line], test: Test) -> Iterator[tuple[Line, str]]:
    """The lines, each with a delimiter, that split into two or more cells that pass the test."""
    for line in lines:
        for delimiter in DELIMITERS:
            if delimiter in line.text and len(cells := line.cells(delimiter)) > 1 and test(cells):
                yield line, delimiter


def find_header(file: TextFile, lines: Sequence[Line], is_header: Test) -> TextTable | None:
    """The table under the first header among `lines`.

    A title or a comment may mention the columns too, so a line that could be prose counts only if there
    is no other header and it is as wide as a row below it.
    """
    doubtful = None
    for line, delimiter in matches(lines, is_header):
        table = TextTable(file, line, delimiter, has_header=True)
        if not line.is_comment and delimiter != " ":
            return table
        below = [row for row in file.head if row.number > line.number and not row.is_comment]
        if any(len(row.cells(delimiter)) == table.width for row in below):
            doubtful = table
    return doubtful


def likeliest_start(file: TextFile) -> tuple[Line, str]:
    """The first row and the delimiter of a table that has no known header to go by."""
    rows = [line for line in file.head[:20] if not line.is_comment] or file.head
    found = [(len(rows[-1].cells(delimiter)), delimiter) for delimiter in DELIMITERS]
    width, delimiter = next(((width, delimiter) for width, delimiter in found if width > 1), found[0])
    return next(line for line in rows if len(line.cells(delimiter)) >= min(width, 2)), delimiter
