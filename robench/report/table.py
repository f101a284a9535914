"""A table of figures, and how it looks in a terminal, Markdown, LaTeX and a notebook."""

import html
import shutil
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from tabulate import tabulate

from robench.report import text
from robench.report.tally import grouped

_NARROWEST_NAME = 18


@dataclass(frozen=True)
class Row:
    """Rows of one `group` are rivals. `scores`, if given, has the number behind each figure."""

    group: str
    name: str
    figures: list[str]
    scores: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    """Everything in it is plain text. A line break in a column's name starts its second line.

    With no `group_column`, the rows form one group that is not shown.
    """

    heading: list[str]
    title: str
    columns: list[str]
    rows: list[Row]
    group_column: str = "attack"
    name_column: str = "defense"

    @property
    def groups(self) -> dict[str, list[Row]]:
        return grouped(self.rows, lambda row: row.group)

    @property
    def _marks(self) -> dict[str, str]:
        notes = dict.fromkeys(note for rows in self.groups.values() for row in rows for note in row.notes)
        return {note: f"[{number}]" for number, note in enumerate(notes, 1)}

    @property
    def footnotes(self) -> list[str]:
        return [f"{mark} {note}" for note, mark in self._marks.items()]

    def grid(self) -> list[list[str]]:
        """A header of one line, then `lines`."""
        names = [column.replace("\n", " (") + ")" * ("\n" in column) for column in self.columns]
        grid = [[self.group_column, self.name_column, *names], *self.lines()]
        return grid if self.group_column else [line[1:] for line in grid]

    def lines(self) -> list[list[str]]:
        """Every row in full, group by group: its group, its name with its notes' marks, its figures."""
        marks = self._marks
        return [
            [
                row.group,
                f"{row.name} {''.join(marks[note] for note in row.notes)}".rstrip(),
                *row.figures,
                *[""] * (len(self.columns) - len(row.figures)),
            ]
            for rows in self.groups.values()
            for row in rows
        ]


def to_terminal(tables: Sequence[Table], width: int | None = None) -> str:
    """Fits `width` columns by wrapping names and notes, and by continuing wide tables below."""
    width = width or shutil.get_terminal_size((100, 24)).columns

    def paragraph(lines: list[str], indent: str = "") -> str:
        wrapper = textwrap.TextWrapper(width, subsequent_indent=indent, break_on_hyphens=False)
        return "\n".join(wrapper.fill(text.plain(line)) for line in lines)

    blocks = []
    for table, heading in _with_new_headings(tables):
        blocks += [paragraph(heading), paragraph([table.title]), *_terminal_grids(table, width)]
        blocks.append(paragraph(table.footnotes, indent="    "))
    return "\n\n".join(filter(None, blocks))


def to_markdown(tables: Sequence[Table]) -> str:
    blocks = []
    for table, heading in _with_new_headings(tables):
        blocks += [f"{'### ' * (index == 0)}{text.markdown(line)}" for index, line in enumerate(heading)]
        header, *lines = table.grid()
        blocks += [
            text.markdown(table.title),
            markdown_grid(header, lines, range(len(header) - len(table.columns))),
        ]
        blocks.append("\n".join(f"- {text.markdown(note)}" for note in table.footnotes))
    return "\n\n".join(filter(None, blocks))


def markdown_grid(header: list[str], rows: list[list[str]], left: Sequence[int] = (0,)) -> str:
    """A GitHub table of plain text. The columns numbered in `left` align left, the others right."""
    rule = [":--" if index in left else "--:" for index in range(len(header))]
    lines = [[text.markdown(cell) for cell in row] for row in [header, *rows]]
    return "\n".join(f"| {' | '.join(line)} |" for line in [lines[0], rule, *lines[1:]])


def to_latex(tables: Sequence[Table]) -> str:
    """Needs booktabs. Among rival rows, the best of a column is bold and the second underlined."""
    return "\n\n".join(_latex_table(table) for table in tables)


def to_html(tables: Sequence[Table]) -> str:
    def paragraphs(lines: list[str]) -> list[str]:
        return [f"<p>{html.escape(text.plain(line))}</p>" for line in lines]

    blocks = []
    for table, heading in _with_new_headings(tables):
        blocks += paragraphs([*heading, table.title])
        blocks.append(tabulate(table.grid(), "firstrow", "html", disable_numparse=True))
        blocks += paragraphs(table.footnotes)
    return "\n".join(blocks)


RENDERERS: dict[str, Callable[[Sequence[Table]], str]] = {
    "table": to_terminal,
    "markdown": to_markdown,
    "latex": to_latex,
}


def _with_new_headings(tables: Sequence[Table]) -> Iterator[tuple[Table, list[str]]]:
    previous = None
    for table in tables:
        yield table, table.heading if table.heading != previous else []
        previous = table.heading


def _terminal_grids(table: Table, width: int) -> Iterator[str]:
    lines = [[text.plain(cell) for cell in line] for line in table.lines()]
    columns = ["\n".join(map(text.plain, column.split("\n"))) for column in table.columns]
    # tabulate keeps two spaces between columns, and two more beside a header.
    widths = [
        2 + max(*(len(part) + 2 for part in column.split("\n")), *(len(line[2 + index]) for line in lines))
        for index, column in enumerate(columns)
    ]
    longest = max(len(table.name_column) + 2, *(max(len(line[0]), len(line[1]) + 2) for line in lines))
    room = min(longest, max(width - sum(widths), _NARROWEST_NAME))

    def wrapped(name: str, indent: str) -> str:
        return textwrap.fill(name, room, initial_indent=indent, subsequent_indent=indent + "  ")

    start = 0
    while start < len(columns):
        stop = start + 1
        while stop < len(columns) and room + sum(widths[start : stop + 1]) <= width:
            stop += 1
        body = []
        for group, members in grouped(lines, lambda line: line[0]).items():
            body += [[wrapped(group, ""), *[""] * (stop - start)]] * bool(group)
            body += [[wrapped(line[1], "  " * bool(group)), *line[2:][start:stop]] for line in members]
        grid = tabulate(
            body,
            [f"{table.group_column}\n  {table.name_column}".strip(), *columns[start:stop]],
            disable_numparse=True,
            preserve_whitespace=True,
            colalign=["left", *["right"] * (stop - start)],
        )
        yield "\n".join(line.rstrip() for line in grid.splitlines())
        start = stop


def _latex_table(table: Table) -> str:
    def joined(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    caption = " ".join(text.latex(line.rstrip(".") + ".") for line in [*table.heading, table.title])
    out = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    out += [rf"\begin{{tabular}}{{ll{'r' * len(table.columns)}}}", r"\toprule"]
    parts = [column.partition("\n") for column in [table.group_column, table.name_column, *table.columns]]
    out += [joined([text.latex(part[i]) for part in parts]) for i in (0, 2) if any(part[i] for part in parts)]
    lines = iter(table.lines())
    for rows in table.groups.values():
        out.append(r"\midrule")
        for row in rows:
            cells = [text.latex(cell) for cell in next(lines)]
            for index, score in enumerate(row.scores):
                rivals = [other.scores[index] for other in rows if other.scores]
                cells[2 + index] = _emphasised(cells[2 + index], score, rivals)
            out.append(joined([cells[0] if row is rows[0] else "", *cells[1:]]))
    out += [r"\bottomrule", r"\end{tabular}"]
    out += [rf"\par{{\footnotesize {text.latex(note)}}}" for note in table.footnotes]
    return "\n".join([*out, r"\end{table}"])


def _emphasised(cell: str, score: float, rivals: list[float]) -> str:
    scores = [round(rival, 9) for rival in rivals]
    if len(scores) < 2:
        return cell
    better = len({rival for rival in scores if rival > round(score, 9)})
    return {0: rf"\textbf{{{cell}}}", 1: rf"\underline{{{cell}}}"}.get(better, cell)
