"""A titled table of a board's page, as plain text that Markdown and HTML both show."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Section:
    """`left` numbers the columns of text. `mlp_row` is the row to mark as the MLP's line."""

    title: str
    text: str
    header: list[str]
    left: tuple[int, ...] = (0,)
    rows: list[list[str]] = field(default_factory=list)
    mlp_row: int | None = None
    _notes: dict[str, int] = field(default_factory=dict)

    def noted(self, cell: str, notes: Iterable[str]) -> str:
        """The cell followed by the marks of its footnotes."""
        marks = "".join(f"[{self._notes.setdefault(note, len(self._notes) + 1)}]" for note in notes)
        return f"{cell} {marks}".strip()

    @property
    def footnotes(self) -> list[str]:
        return [f"[{number}] {note}" for note, number in self._notes.items()]
