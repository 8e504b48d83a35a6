"""Hints that say how to set a reader's option in Python, on the command line and on the page."""

import re

# An error or a note is plain text, so a hint has one fixed form that an interface can shorten.
_HINT = re.compile(r"\(\w+=[^()]* in Python, (?:(--[^()“]*), )?or (“[^()]*”) on the page\)")


def format_hint(keyword: str, flag: str, control: str) -> str:
    """Return a parenthesis that names one option in each interface.

    Parameters
    ----------
    keyword : str
        The keyword argument, such as ``keep_first=True``.
    flag : str
        The command-line flag, or "" if there is none.
    control : str
        The label of the dashboard's control, in curly quotes.
    """
    return f"({keyword} in Python, {f'{flag}, ' if flag else ''}or {control} on the page)"


def format_option_hint(keyword: str, flag: str, label: str) -> str:
    """Return `format_hint` for the control called `label` under “Reading options”."""
    return format_hint(keyword, flag, f"“{label}” under “Reading options”")


def restate_for_page(text: str) -> str:
    """Return `text` with each hint reduced to the dashboard's control.

    >>> restate_for_page("Choose a sheet " + format_option_hint("sheet=", "--sheet", "Sheet"))
    'Choose a sheet (“Sheet” under “Reading options”)'
    """
    return _HINT.sub(r"(\2)", text)


def restate_for_command(text: str) -> str:
    """Return `text` with each hint that has a flag reduced to that flag."""
    return _HINT.sub(lambda hint: f"({hint[1]})" if hint[1] else hint[0], text)


DAY_FIRST_HINT = format_option_hint("day_first=True or False", "--day-first yes or no", "Dates")
KEEP_FIRST_HINT = format_option_hint(
    "keep_first=True", "--keep-first", "Keep each case's first infector"
)
