"""The paper's own numbers. They are shown beside ours, and never enter a verdict."""

from functools import cache
from importlib.resources import files

from pydantic import BaseModel

Printed = tuple[float, float]
"""A mean and its spread, in per cent."""


class PublishedTable(BaseModel):
    columns: list[str]
    rows: dict[str, list[Printed | None]]

    def at(self, defense: str, column: str) -> Printed | None:
        return self.rows[defense][self.columns.index(column)]


class Published(BaseModel):
    source: str
    tables: dict[str, PublishedTable]
    best_beta: dict[str, float]
    link_shares: dict[str, dict[str, float]]  # by "defense mode budget", then by kind of link


@cache
def published() -> Published:
    return Published.model_validate_json(files(__package__).joinpath("published.json").read_bytes())


def spell(printed: Printed | None) -> str:
    return "" if printed is None else f"{printed[0]:.1f} ± {printed[1]:.1f}"
