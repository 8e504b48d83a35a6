"""The schema of each kind of table: its column roles, and the usual names of its id columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from diffalign.io.hints import format_hint, format_option_hint
from diffalign.model.spelling import normalize_name

# Each list is in descending order of priority. A line list may have both "infector" and "source"
# (of exposure), and Gephi's edge table has both "target" and "id".
_PARENT_NAMES = (
    "infector infectedby infectedfrom parent sourcecase sourceofinfection infectionsource "
    "transmitter donor ancestor predecessor primarycase primary referrer referredby recruiter "
    "recruitedby invitedby inviter retweetof retweetedfrom repostedfrom inreplyto replyto from "
    "source src startid startnode sender origin caller follower citing tail ego indexcase epilink "
    "linkedto contactof exposedby"
)
_CHILD_NAMES = (
    "infectee child secondarycase secondary descendant successor recruit invitee to target tgt "
    "dst dest destination endid endnode recipient receiver callee followee followed cited head "
    "alter"
)
_CASE_NAMES = (
    "case patient id node vertex tweet post person individual subject participant user author "
    "account name infected"
)
_ID_SUFFIX = re.compile(r"(?<=.)(?:case|node|vertex|user)?(?:uuid|id|name|number|no|label)?$")
IGNORED = "ignored"


@dataclass(frozen=True)
class Schema:
    """A kind of table. `id_names` has the usual column names for each of `id_roles`."""

    name: str
    id_roles: tuple[str, ...]
    id_names: tuple[list[str], ...]
    other_roles: tuple[str, ...] = ()

    @property
    def choices(self) -> tuple[str, ...]:
        """Every role that a column can have."""
        return (*self.id_roles, *self.other_roles, IGNORED)

    def format_flag(self, option: str) -> str:
        """Return the command-line flag for a reader's `option`, or "" if there is none."""
        return "" if self is MATCHES else f"--{self.name}-{option}"

    def format_role_hint(self, role: str) -> str:
        """Return the hint for giving `role` to a column."""
        return format_hint("roles=", self.format_flag(f"role COLUMN={role}"), "“What was read”")

    def format_column_advice(self) -> str:
        """Return a sentence on how to choose the id columns."""
        if self is PEOPLE:
            return f"Choose the id column {self.format_role_hint('id')}."
        verb = "Name or choose" if self is MATCHES else "Choose"
        hint = format_hint("columns=", self.format_flag("columns"), "“What was read”")
        return f"{verb} the {' and '.join(self.id_roles)} columns {hint}."

    def format_header_advice(self) -> str:
        """Return a sentence on how to say whether the first row is a header."""
        flag = self.format_flag("header yes or no")
        hint = format_option_hint("header=True or False", flag, "First row")
        return f"Add a header row, or say whether the first row holds no data {hint}."

    def find_id_columns(self, header: Sequence[str]) -> list[int | None]:
        """Return the column that `header` names for each id role, or None."""
        columns: list[int | None] = []
        for known_names in self.id_names:
            free = ["" if column in columns else name for column, name in enumerate(header)]
            columns.append(find_best_name(free, known_names))
        return columns


NETWORK = Schema(
    "network",
    ("source", "target"),
    (_PARENT_NAMES.split(), _CHILD_NAMES.split()),
    ("time", "end", "duration", "weight"),
)
CASCADE = Schema(
    "cascade",
    ("infector", "case"),
    (_PARENT_NAMES.split(), f"{_CHILD_NAMES} {_CASE_NAMES}".split()),
    ("cascade", "onset", "name", "attribute"),
)
PEOPLE = Schema("people", ("id",), (["id", *_CASE_NAMES.split()],), ("name", "attribute"))
MATCHES = Schema(
    "matches",
    ("cascade", "network"),
    (
        ["cascade", *_CASE_NAMES.split()],
        ["network", "match", "truth", "true", "partner", "identity", "known"],
    ),
)
SCHEMAS = {schema.name: schema for schema in (CASCADE, NETWORK, PEOPLE, MATCHES)}


def is_case_id_name(name: str) -> bool:
    """Return whether `name` is one that a line list gives to the id of its own rows."""
    return find_best_name([name], _CASE_NAMES.split()) is not None


def find_paired_columns(header: Sequence[str]) -> list[int | None] | None:
    """Return two columns named as a pair, such as node_1 and node_2 or u and v, or None."""
    names = [normalize_name(name) for name in header]
    for column, name in enumerate(names):
        for first_suffix, second_suffix in ("12", "ab", "uv", "ij", "xy"):
            counterpart = name.removesuffix(first_suffix) + second_suffix
            if name.endswith(first_suffix) and counterpart in names:
                return [column, names.index(counterpart)]
    return None


def find_best_name(header: Sequence[str], known_names: Sequence[str]) -> int | None:
    """Return the column with the earliest of `known_names`, with or without an affix like "id"."""
    ranks = [
        (known_names.index(stem), stem != name, column)
        for column, name in enumerate(map(normalize_name, header))
        if not name.isdigit()
        for stem in (
            name,
            name.removesuffix("id"),
            name.removeprefix("id"),
            _ID_SUFFIX.sub("", name, count=1),
        )
        if stem in known_names
    ]
    return min(ranks)[2] if ranks else None
