"""Keeps users' names and descriptions as plain text in each output format."""

import re
import unicodedata

_MARKDOWN = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # After a row's line break, a bare bracket or star would be read as its argument.
    | {character: "{" + character + "}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "×": r"$\times$", "β": r"$\beta$"}
    | {"`": r"\textasciigrave{}"}
)
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def plain(text: object) -> str:
    """One line, with control characters spelled out so that a terminal shows them and does not obey."""
    line = " ".join(str(text).split())
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in line)


def markdown(text: object) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", plain(text)).translate(_ENTITIES)


def markdown_block(lines: list[str]) -> str:
    """A fenced code block that no line can close."""
    body = "\n".join(map(plain, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}\n{body}\n{fence}"


def latex(text: object) -> str:
    return plain(text).translate(_LATEX).replace("--", "-{}-")


def spreadsheet(text: str) -> str:
    """A CSV field that a spreadsheet will not run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
