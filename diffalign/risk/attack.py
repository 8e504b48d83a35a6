"""Attack the release of one simulated outbreak, and score the attack against the truth."""

from dataclasses import dataclass, replace

import numpy as np

from diffalign.aligners.api import align
from diffalign.aligners.inputs.estimation import MIN_LAM
from diffalign.aligners.posterior.result import PosteriorAlignment
from diffalign.compute.progress import Progress
from diffalign.risk.onsets import floor_onsets
from diffalign.risk.outbreaks import DrawnOutbreak
from diffalign.risk.releases import Release, rebuild_cascade
from diffalign.risk.timestamp_attack import TimestampAttack

# The attribute that holds `Release.group`. The name marks its numbers as categories.
_GROUP = "group"
_MIN_LAG_SECONDS = 1e-3


@dataclass(frozen=True, eq=False)
class Attack:
    """By case: its depth, and the probability of each outcome.

    `guessed` is a correct best guess. `identified` and `wrong` are an accepted guess that is
    correct and one that is not.
    """

    depth: np.ndarray
    guessed: np.ndarray
    identified: np.ndarray
    wrong: np.ndarray


@dataclass(frozen=True)
class Attacker:
    """Looks each row up among the people, and lets the posterior choose among those who match.

    With timestamps, `TimestampAttack` runs too, and the more successful of the two counts.
    The attacker sees the cases down to `horizon`, and knows who `known_count` random ones are.
    """

    error_rate: float
    horizon: int | None = None
    known_count: int = 0

    def attack(
        self, outbreak: DrawnOutbreak, release: Release, threads: int, progress: Progress
    ) -> Attack:
        """Return the outcome for each case of `outbreak` when it is published as `release`."""
        cascade = outbreak.cascade
        if self.horizon is not None:
            cascade = cascade.truncate(self.horizon)
            outbreak = replace(outbreak, cascade=cascade, partner=outbreak.partner[: len(cascade)])
        partner = outbreak.partner
        known = outbreak.known_order[outbreak.known_order < len(cascade)][: self.known_count]
        # The attacker derives `group` and `group_size` from a case's published row.
        group, group_size = release.group[partner], release.group_size[partner]
        group_size[known] = 1
        is_unique = group_size == 1

        def score_guesses(best: np.ndarray, is_accepted: np.ndarray) -> Attack:
            is_consistent = (best >= 0) & (release.group[best] == group) & ~is_unique
            guessed = np.where(is_consistent, best == partner, 1 / group_size)
            is_accepted = is_unique | (is_consistent & is_accepted)
            identified, wrong = guessed * is_accepted, (1 - guessed) * is_accepted
            return Attack(cascade.depth, guessed, identified, wrong)

        if is_unique.all() or (release.cut == 1 and not release.dates):
            return score_guesses(np.full(len(cascade), -1), is_unique)
        result = self._align_release(outbreak, release, known, threads, progress)
        rows = np.argsort(np.asarray(result.cascade.labels))
        attacks = [score_guesses(result.best_guess[rows], result.match[rows] >= 0)]
        if outbreak.model.scenario.follows_contacts and release.dates:
            best, probability = _attack_timestamps(outbreak, release)
            attacks.append(score_guesses(best, probability >= 1 - self.error_rate))
        return max(attacks, key=lambda attack: attack.guessed.sum())

    def _align_release(
        self,
        outbreak: DrawnOutbreak,
        release: Release,
        known: np.ndarray,
        threads: int,
        progress: Progress,
    ) -> PosteriorAlignment:
        cascade, network, model = outbreak.cascade, outbreak.network, outbreak.model
        # One joint code makes every column exact, whatever its name or the spelling of its values.
        columns = {_GROUP: release.group.astype(float)} if release.group.any() else {}
        parent, onset = _publish_forest(outbreak, release)
        rows = {name: column[outbreak.partner] for name, column in columns.items()}
        result = align(
            rebuild_cascade(cascade, parent, rows, onset if release.dates else None),
            replace(network, attributes=columns),
            max(network.mean_degree, MIN_LAM),
            model.s,
            None if model.scenario.follows_contacts else model.q,
            attributes=list(columns),
            known={u: network.labels[outbreak.partner[u]] for u in known.tolist()},
            horizon=self.horizon if self.horizon == cascade.height and not release.cut else None,
            error_rate=self.error_rate,
            threads=threads,
            progress=progress,
            **model.scenario.get_align_options(release.dates),
        )
        assert isinstance(result, PosteriorAlignment)
        return result


def _publish_forest(outbreak: DrawnOutbreak, release: Release) -> tuple[np.ndarray, np.ndarray]:
    """Return the released parent and onset of each position of the post forest."""
    parent = outbreak.cascade.post_forest.parent
    onset = floor_onsets(outbreak.onset[: len(parent)], release.onset_resolution, "seconds")
    return np.where(outbreak.link_quantile[: len(parent)] < release.cut, -1, parent), onset


def _attack_timestamps(outbreak: DrawnOutbreak, release: Release) -> tuple[np.ndarray, np.ndarray]:
    """Return each case's guess and probability from `TimestampAttack`."""
    codes, lag = release.group[:, None], max(outbreak.model.lag or 0, _MIN_LAG_SECONDS)
    attack = TimestampAttack(outbreak.network, codes, lag, release.onset_resolution)
    parent, onset = _publish_forest(outbreak, release)
    return attack.guess_people(outbreak.cascade, parent, onset, codes[outbreak.partner])
