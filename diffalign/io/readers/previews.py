"""Preview how a table will be read: its first rows, and the role of each column."""

from dataclasses import dataclass

import pandas as pd

from diffalign.io.parsing.attributes import infer_locale
from diffalign.io.parsing.dates import DateOrderError, compute_date_fraction, parse_dates
from diffalign.io.parsing.ids import stringify_labels
from diffalign.io.parsing.timestamps import Locale
from diffalign.io.readers.people import load_people_table
from diffalign.io.readers.sources import LoadedSource, Source, prefix_errors
from diffalign.io.tables.roles import AnnotatedTable, Columns, Roles, assign_roles
from diffalign.io.tables.schemas import CASCADE, IGNORED, NETWORK, PEOPLE, SCHEMAS
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.validation import InputError, check_choice, check_count


@dataclass(frozen=True, eq=False)
class Preview:
    """How a table is read.

    Attributes
    ----------
    rows : pandas.DataFrame of str
        The first rows, indexed by row number.
    roles : dict of str to str
        The role of each column. It can be edited and passed to the reader as `roles`.
    choices : tuple of str
        The valid roles.
    problem : str or None
        Why the id columns could not be selected.
    ambiguous_dates : bool
        Whether the onsets or contact times need `day_first`.
    """

    rows: pd.DataFrame
    roles: dict[str, str]
    choices: tuple[str, ...]
    problem: str | None = None
    ambiguous_dates: bool = False


def preview(
    source: Source,
    kind: str,
    *,
    rows: int = 5,
    of: Network | Cascade | None = None,
    columns: Columns = None,
    header: bool | None = None,
    sheet: str | None = None,
    roles: Roles = None,
    keep_first: bool = False,
    day_first: bool | None = None,
) -> Preview | None:
    """Show how a table is read.

    Parameters
    ----------
    source : path, binary file, pandas.DataFrame or iterable of tuples
    kind : {"cascade", "network", "people", "matches"}
    rows : int
        The number of rows to return.
    of : Network or Cascade, optional
        What a table of people describes. Its labels identify the header and the id column.
    columns, header, sheet, roles, keep_first, day_first
        The reader's options, so that one set serves both calls.

    Returns
    -------
    Preview or None
        None for a graph file.

    Raises
    ------
    InputError
        If the source is not a table, or an option is invalid.
    """
    schema = SCHEMAS[check_choice("kind", kind, SCHEMAS)]
    with prefix_errors(source):
        loaded = LoadedSource(source, schema, columns, sheet, roles)
        if loaded.graph_reader:
            return None
        labels = stringify_labels(of.labels) if of is not None and schema is PEOPLE else None
        table = load_people_table(loaded, header, labels)
        explicit = loaded.resolve_roles(table)
    head = table.select_columns(list(range(table.width))).iloc[: check_count("rows", rows, 1)]
    try:
        if schema in (CASCADE, NETWORK):
            annotated = loaded.annotate_edge_table(table, header)
        else:
            annotated = assign_roles(table, schema, explicit, [] if labels is None else [labels])
    except InputError as error:
        known = {title: explicit.get(column, IGNORED) for column, title in enumerate(table.titles)}
        return Preview(head, known, schema.choices, str(error))
    is_ambiguous = _has_ambiguous_dates(annotated)
    return Preview(head, annotated.roles_by_title, schema.choices, None, is_ambiguous)


def _has_ambiguous_dates(annotated: AnnotatedTable) -> bool:
    cells, roles = annotated.cells, annotated.roles_by_title
    dated = [t for t in cells if roles[t] in ("onset", "time", "end", "attribute")]
    try:
        for title in dated:
            if roles[title] != "attribute" and compute_date_fraction(cells[title]) > 0:
                locale = infer_locale([cells[other] for other in dated], Locale())
                parse_dates(cells[title], None, locale.inferred_day_first)
    except DateOrderError:
        return True
    return False
