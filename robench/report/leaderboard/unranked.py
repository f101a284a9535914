"""Why a defense is not ranked, and the commands that would rank it."""

import shlex
from dataclasses import fields
from typing import NamedTuple

from robench.core.records import Cell, Protocol
from robench.report.leaderboard.board import Board, Probe
from robench.report.tally import Tally, grouped, unique

_DEFENSE_OPTIONS = ("--defense", "--plugin")


class Unranked(NamedTuple):
    name: str
    reason: str
    commands: list[str]


def unranked(board: Board) -> list[Unranked]:
    ranked = {contender.name for contender in board.contenders}
    by_defense = grouped(board.tallies, lambda tally: tally.cell.defense)
    return [_explain(board, own) for name, own in by_defense.items() if name not in ranked]


def commands_to_enter(board: Board) -> list[str]:
    """What a newcomer runs to be ranked."""
    runs = [_split_off_defense(tally.cell.command)[0] for tally in board.basis]
    return [
        *(shlex.join([*run, "--defense", "NAME", "--plugin", "FILE"]) for run in runs),
        "robench leaderboard",
    ]


def _explain(board: Board, own: list[Tally]) -> Unranked:
    cell = own[0].cell
    if not board.basis:
        return Unranked(cell.defense, f"{cell.attack} {cell.status}: {cell.cause}", [cell.command])
    if "pretrained" in cell.labels and board.protocol.splits > 1:
        return Unranked(cell.defense, "it is pretrained, so it has one split only", [])
    has = {(tally.arena, Probe.of(tally)) for tally in own if tally.done}
    missing = [wanted for wanted in board.basis if (wanted.arena, Probe.of(wanted)) not in has]
    reasons = unique(_reason(wanted.cell, [tally.cell for tally in own]) for wanted in missing)
    return Unranked(cell.defense, "; ".join(reasons), [_command(wanted.cell, cell) for wanted in missing])


def _reason(wanted: Cell, own: list[Cell]) -> str:
    tries = [cell for cell in own if (cell.attack, cell.mode) == (wanted.attack, wanted.mode)]
    if not tries:
        return f"it has no {wanted.mode} {wanted.attack} result"
    nearest = min(tries, key=lambda cell: len(_differences(cell.protocol, wanted.protocol)))
    if nearest.status != "done":
        return f"{nearest.attack} {nearest.status}: {nearest.cause}"
    if differences := _differences(nearest.protocol, wanted.protocol):
        return f"it was measured with {', '.join(differences)}"
    if nearest.attack_version != wanted.attack_version:
        return f"it faced version {nearest.attack_version} of {wanted.attack}, not {wanted.attack_version}"
    return "it was measured on other targets"


def _differences(own: Protocol, wanted: Protocol) -> list[str]:
    worded = {"data_digest": "another copy of the data", "target_ids": "other chosen targets"}
    values = [(field.name, getattr(own, field.name), getattr(wanted, field.name)) for field in fields(own)]
    return [
        worded.get(name, f"{name.replace('_', ' ')} = {ours} instead of {theirs}")
        for name, ours, theirs in values
        if ours != theirs
    ]


def _command(wanted: Cell, own: Cell) -> str:
    """The command of a ranked cell, with this defense in place of its own."""
    template, _ = _split_off_defense(wanted.command)
    _, defense = _split_off_defense(own.command)
    return shlex.join([*template, *(defense or ["--defense", own.defense])])


def _split_off_defense(command: str) -> tuple[list[str], list[str]]:
    rest: list[str] = []
    defense: list[str] = []
    words = iter(shlex.split(command))
    for word in words:
        if word in _DEFENSE_OPTIONS:
            defense += [word, next(words, "")]
        elif word == "--untuned":
            defense.append(word)
        else:
            rest.append(word)
    return rest, defense
