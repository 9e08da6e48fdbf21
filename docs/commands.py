"""Write commands.md from the commands' parsers: python docs/commands.py"""

import argparse
import configparser
import importlib
from pathlib import Path

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# Commands

`python docs/commands.py` makes this page from the parsers; `--help` says the same. Input that
cannot be used gets a one-line error and a non-zero exit. Outputs appear whole or not at all.
"""


def parsers():
    setup = configparser.ConfigParser()
    setup.read(PAGE.parents[1] / "setup.cfg")
    for line in sorted(setup["options.entry_points"]["console_scripts"].strip().splitlines()):
        yield importlib.import_module(line.partition(" = ")[2].partition(":")[0]).parser()


def value(action):
    """As the usage line shows it."""
    choices = "|".join(map(str, action.choices or ()))
    name = action.metavar or choices or action.dest.upper()
    if isinstance(name, tuple):
        return " ".join(name)
    return {0: "", "?": f"[{name}]", "*": f"[{name}...]", "+": f"{name}..."}.get(action.nargs, name)


def row(action):
    name = f"{', '.join(action.option_strings)} {value(action)}".strip()
    required = " (required)" * bool(action.required and action.option_strings)
    cells = f"`{name}`", (action.help or "") % vars(action) + required
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def sections(parser, description, level=2):
    yield f"{'#' * level} {parser.prog}\n\n{description[0].upper()}{description[1:].rstrip('.')}.\n"
    actions = [action for action in parser._actions if action.dest != "help"]
    if isinstance(actions[0], argparse._SubParsersAction):
        for choice in actions[0]._choices_actions:
            yield from sections(actions[0].choices[choice.dest], choice.help, level + 1)
    else:
        rows = map(row, sorted(actions, key=lambda action: bool(action.option_strings)))
        yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows, ""])


def page():
    return "\n".join([HEAD, *(part for p in parsers() for part in sections(p, p.description))])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
