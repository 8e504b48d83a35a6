"""Find the column that identifies each row's cascade, in a table that holds several."""

import pandas as pd

from diffalign.io.parsing.ids import NO_INFECTOR, is_absent, qualify_ids
from diffalign.io.tables.linkage import Pair
from diffalign.io.tables.schemas import CASCADE, find_best_name
from diffalign.io.tables.table import Table

_CASCADE_NAMES = (
    "cascade", "tree", "thread", "conversation", "originalpost", "originaltweet", "rootpost",
    "roottweet", "post", "tweet", "message", "story",
)  # fmt: skip
# With fewer cases that have several rows, a line list with double infectors is as likely.
MIN_REPEATED_CASES = 3


def find_named_cascade_column(table: Table, free: list[int], has_case: bool) -> int | None:
    """Return the column of `free` that is named like post_id and groups the rows, or None.

    `has_case` is whether the user has chosen the case column.
    """
    header = table.mask_header(free)
    column = find_best_name(header, _CASCADE_NAMES)
    if column is None or table.cells[column].is_unique:
        return None
    infector, case = CASCADE.find_id_columns(header)
    if has_case:
        return column
    if len(free) < 3:
        return None
    if case != column:
        return column
    # In tweet_id,retweet_of,user_id the posts are the cases, even if one of them has two rows.
    _, case = CASCADE.find_id_columns(table.mask_header([c for c in free if c != column]))
    if infector is None or case is None:
        return None
    groups, parents = table.cells[column], table.cells[infector].str.removesuffix(".0")
    has_parent = ~parents.str.fullmatch(NO_INFECTOR)
    in_group = ~is_absent(qualify_ids(parents, groups), qualify_ids(table.cells[case], groups))
    names_posts = ~is_absent(parents, groups)
    is_grouped = 2 * in_group[has_parent].sum() > has_parent.sum()
    return column if is_grouped or not names_posts[has_parent].all() else None


def find_grouping_column(table: Table, pair: Pair, free: list[int]) -> int | None:
    """Return a column of `free` whose groups are each one tree, if the whole table is not one."""
    infectors, cases = (table.cells[column].str.removesuffix(".0") for column in pair)
    if not free or cases.is_unique:
        return None
    rows = pd.DataFrame({"infector": infectors, "case": cases}).drop_duplicates()
    if rows["case"].duplicated().sum() < MIN_REPEATED_CASES:
        return None
    is_link = ~infectors.str.fullmatch(NO_INFECTOR) & (infectors != cases)
    for column in free:
        groups = table.cells[column]
        children, parents = (qualify_ids(ids, groups) for ids in (cases, infectors))
        root_count = pd.concat([children, parents[is_link]]).nunique() - is_link.sum()
        # Grouping by a property of the infector gives stars, whose centres have no rows.
        has_inner_rows = not is_absent(parents[is_link], children).all()
        is_partition = children.is_unique and (groups != "").all() and has_inner_rows
        if is_partition and 1 < groups.nunique() == root_count < is_link.sum():
            return column
    return None
