"""Keeps a folder's entries, pages and plots in step."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from robench.core.records import Cell
from robench.errors import UsageError
from robench.report import generated
from robench.report.leaderboard import entries
from robench.report.leaderboard.board import make_boards
from robench.report.leaderboard.pages import MARK, Page, render_index
from robench.report.leaderboard.ranking_plot import RankingPlot
from robench.report.leaderboard.ranking_sections import unlocked_board
from robench.report.tally import Tally, grouped

ENTRIES = "entries"


@dataclass(frozen=True)
class Site:
    """What a folder should hold: its entries' text where that must change, and every page and plot."""

    folder: Path
    pages: list[Page]
    contents: dict[Path, str | RankingPlot]
    emptied: list[Path]  # entries with no result left

    @classmethod
    def plan(
        cls,
        folder: Path,
        cells: Sequence[Cell] = (),
        published: Path | None = None,
        withdrawn: Sequence[Cell] = (),
    ) -> Site:
        """The folder's entries with `cells` and without `withdrawn`, among the `published` for their data."""
        own = entries.read_folder(folder / ENTRIES)
        contents: dict[Path, str | RankingPlot] = {}
        added, removed = _as_entries(cells), _as_entries(withdrawn)
        emptied = []
        for name in added | removed:
            old = own.pop(name, [])
            if any(entries.file_name(tally) != name for tally in old):
                raise UsageError(f"{folder / ENTRIES / name} holds another defense's entry: rename it.")
            kept = [tally for tally in old if tally not in removed.get(name, [])]
            own[name] = entries.merged(kept + added.get(name, []))
            if old and not own[name]:
                emptied.append(folder / ENTRIES / name)
            elif own[name] != old:
                contents[folder / ENTRIES / name] = entries.dumps(own[name])
        ours = [tally for tallies in own.values() for tally in tallies]
        datasets = {tally.cell.dataset for tally in ours}
        shipped = entries.read_folder(published).values() if published else []
        theirs = [t for tallies in shipped for t in tallies if not ours or t.cell.dataset in datasets]
        boards = make_boards(entries.merged(theirs + ours))
        if not boards:
            raise UsageError(f"There are no entries in {folder / ENTRIES} and no stored results to rank.")
        pages = [Page(board, unlocked_board(board, boards)) for board in boards]
        contents[folder / "README.md"] = render_index(pages, "md")
        contents[folder / "index.html"] = render_index(pages, "html")
        for page in pages:
            contents |= {folder / f"{page.board.slug}.{kind}": page.render(kind) for kind in ("md", "html")}
            if plot := page.plot:
                contents[folder / f"{page.board.slug}.png"] = plot
        return cls(folder, pages, contents, emptied)

    def outdated(self) -> list[Path]:
        """The files that are missing or differ."""
        return [path for path, content in self.contents.items() if not generated.is_current(path, content)]

    def leftovers(self) -> list[Path]:
        """Generated files of boards that no longer exist, and emptied entries."""
        found = [
            path for suffix in ("md", "html", "png") for path in sorted(self.folder.glob(f"*_*.{suffix}"))
        ]
        stale = [path for path in found if path not in self.contents and generated.is_generated(path, MARK)]
        return stale + self.emptied

    def write(self) -> None:
        outdated = self.outdated()
        for path in outdated:
            if path.parent == self.folder and path.exists() and not generated.is_generated(path, MARK):
                raise UsageError(f"{path} was not written by robench: move it, or choose another --out.")
        for path in outdated:
            generated.write(path, self.contents[path], MARK)
        for path in self.leftovers():
            path.unlink()


def _as_entries(cells: Sequence[Cell]) -> dict[str, list[Tally]]:
    """Through text, so that pages show exactly what a later reader of the entry will find."""
    groups = grouped(map(Tally.of, cells), entries.file_name)
    return {name: entries.loads(entries.dumps(group), "The store's result") for name, group in groups.items()}


def published_folder() -> Path:
    return Path(str(files("robench_entries")))
