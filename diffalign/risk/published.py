"""The rows of a real cascade after remedies, their attack, and the file that holds them."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from diffalign.aligners.inputs.clocks import parse_onsets
from diffalign.compute.progress import Progress
from diffalign.model.cascade import Cascade
from diffalign.model.columns import Columns
from diffalign.risk.exposure import Exposure, attack_cascade
from diffalign.risk.onsets import floor_onsets
from diffalign.risk.preparation import RiskSetup
from diffalign.risk.releases import Release, Remedies, rebuild_cascade
from diffalign.risk.scenarios import Scenario
from diffalign.risk.timestamp_attack import TimestampAttack

ID_BYTES = 5


@dataclass(frozen=True, eq=False)
class Publisher:
    """Applies remedies to `setup.cascade`. `seed` selects the links that are cut."""

    setup: RiskSetup
    seed: int

    @property
    def cascade(self) -> Cascade:
        """The real cascade."""
        assert self.setup.cascade is not None
        return self.setup.cascade

    def build_release(self, remedies: Remedies) -> Release:
        """Return the form of the release, for simulated outbreaks."""
        release, time = self.setup.full.apply_remedies(remedies), self.cascade.time
        columns = dict(release.columns)
        # If the people's table has the onsets too, they are also a shared column.
        if time in columns and (column := columns.pop(time)) and release.dates:
            person_values, case_values = (
                floor_onsets(values, remedies.onset_resolution, self.setup.time_unit)
                for values in (column.person_values, column.case_values)
            )
            columns[time] = replace(column, person_values=person_values, case_values=case_values)
        return replace(release, columns=columns)

    def get_parents(self, remedies: Remedies) -> np.ndarray:
        """Return the released parent of each position of the post forest."""
        forest = self.cascade.post_forest
        parent = forest.parent.copy()
        parent[self._cut_order[: round(remedies.cut * len(self._cut_order))]] = -1
        return parent

    def get_onsets(self, remedies: Remedies) -> np.ndarray | None:
        """Return the released onset of each position of the post forest, if any is released."""
        forest = self.cascade.post_forest
        if not forest.time or not self.setup.full.dates or remedies.drops_onsets:
            return None
        column = forest.attributes[forest.time]
        return floor_onsets(column, remedies.onset_resolution, self.setup.time_unit)

    def attack_rows(
        self, remedies: Remedies, scenarios: Sequence[Scenario], progress: Progress
    ) -> float:
        """Return the expected share of the released rows that the attacker guesses right.

        It is the highest of the attacker's own estimate, and of each method's score against an
        alignment with all of the original data, which is the closest thing to the truth on offer.
        """
        setup, cascade = self.setup, self.cascade
        assert setup.exposure is not None
        # Both names are kept, since they decide whether numbers are quantities or codes.
        columns = {
            f"{name} {column.network_name}": column
            for name, column in self.build_release(remedies).columns.items()
        }
        case_columns = {name: column.case_values for name, column in columns.items()}
        person_columns = {name: column.person_values for name, column in columns.items()}
        rows = rebuild_cascade(
            cascade, self.get_parents(remedies), case_columns, self.get_onsets(remedies)
        )
        known = setup.options.known or {}
        options = {
            "attributes": list(columns),
            "known": {cascade.position[case]: person for case, person in known.items()},
            "threads": setup.options.threads,
        }
        network = replace(setup.network, attributes=person_columns)
        exposure = attack_cascade(rows, network, scenarios, options, progress)
        order = np.argsort(np.asarray(rows.labels))
        guesses = [exposure.result.best_guess[order]]
        if any(scenario.follows_contacts for scenario in scenarios):
            guesses.append(self._attack_timestamps(remedies, exposure, order))
        return max(exposure.share, *map(setup.exposure.score_guesses, guesses))

    def _attack_timestamps(
        self, remedies: Remedies, exposure: Exposure, order: np.ndarray
    ) -> np.ndarray:
        """Return `TimestampAttack`'s guesses, given the lag and offset of the original data.

        `exposure` is that of the released rows, and `order` has each case's index among them.
        """
        assert self.setup.exposure is not None
        original, column = self.setup.exposure.result, self.get_onsets(remedies)
        if column is None or (fit := original.fit.contacts) is None:
            return np.full(len(order), -1)
        network = replace(original.network, contacts=original.problem.observed.contacts)
        attributes = exposure.result.problem.observed.attributes
        person_codes = np.reshape([each.vertex_codes for each in attributes], (-1, len(network))).T
        case_codes = np.reshape([each.case_codes for each in attributes], (-1, len(order))).T
        onsets = parse_onsets(column, "onset")
        attack = TimestampAttack(network, person_codes, fit.lag, onsets.resolution)
        parent, onset = self.get_parents(remedies), onsets.values - fit.offset
        return attack.guess_people(self.cascade, parent, onset, case_codes[order])[0]

    def build_tables(
        self, remedies: Remedies, extra_columns: Columns
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the release and its key. Ids and row order come from the system's entropy."""
        cascade, posts = self.cascade, self.cascade.posts
        ids, parent = _generate_ids("R", len(cascade)), self.get_parents(remedies)
        case = posts.case if posts else np.arange(len(cascade))
        table = pd.DataFrame(
            {"case": ids[case], "infector": np.where(parent < 0, None, ids[case[parent]])}
        )
        if posts:
            table.insert(0, "cascade_id", _generate_ids("T", len(posts.tree_labels))[posts.tree])
        onsets = self.get_onsets(remedies)
        if onsets is not None:
            table["onset"] = onsets
        columns = self.build_release(remedies).columns
        case_columns = {k: column.case_values for k, column in columns.items() if k != cascade.time}
        for name, values in {**case_columns, **extra_columns}.items():
            table[f"{name} (attribute)" if name in table else name] = values[case]
        # The ids are independent and uniform, so sorting by them shuffles the rows.
        table = table.sort_values(list(table.columns[: 2 if posts else 1]), ignore_index=True)
        key = pd.DataFrame({"case": list(map(str, cascade.labels)), "release_id": ids})
        return table, key

    @cached_property
    def _cut_order(self) -> np.ndarray:
        # The original rows enter the seed, so a published seed does not reveal which links are cut.
        forest = self.cascade.post_forest
        content = forest.parent.tobytes() + repr(list(self.cascade.labels)).encode()
        rng = np.random.default_rng([self.seed, int.from_bytes(hashlib.sha256(content).digest())])
        return forest.root_count + rng.permutation(len(forest) - forest.root_count)


def _generate_ids(prefix: str, count: int) -> np.ndarray:
    """Return `count` distinct random ids. The prefix keeps spreadsheets from reading numbers."""
    ids: dict[str, None] = {}
    while len(ids) < count:
        ids[prefix + secrets.token_hex(ID_BYTES)] = None
    return np.array(list(ids), dtype=object)
