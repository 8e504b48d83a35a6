"""A synthetic town and outbreaks in it, with the noise of real contact-tracing data."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from diffalign.model.cascade import Cascade
from diffalign.model.columns import take_rows
from diffalign.model.contacts import SECONDS_PER_DAY
from diffalign.model.network import Network
from diffalign.model.simulation import Seed, as_generator, simulate
from diffalign.validation import check_count

HOUSEHOLD_SIZES = {1: 0.26, 2: 0.32, 3: 0.17, 4: 0.17, 5: 0.08}
SCHOOL_AGES, WORKING_AGES = (3, 18), (19, 66)
# Each group's size, and its members' mean degree within it.
SCHOOL_CLASS, WORKPLACE = (24, 7.0), (14, 6.0)
MEAN_FRIEND_COUNT, FRIEND_AGE_DEVIATION = 3.6, 8.0


class Venue(NamedTuple):
    """A kind of edge: its median minutes a day, and when its timestamped contacts begin."""

    minutes: int
    daily_probability: float
    first_hour: int
    last_hour: int


HOME, GROUP, FRIENDS = Venue(240, 0.8, 17, 20), Venue(60, 0.3, 8, 16), Venue(30, 0.15, 10, 22)

FIRST_DAY, SERIAL_INTERVAL_DAYS, LOGGED_DAYS = np.datetime64("2024-03-01"), 5, 28
BLANK_AGE_PROBABILITY, BIRTHDAY_PROBABILITY = 0.03, 0.1

# Names are built from syllables, so that they belong to nobody.
_SYLLABLES = [consonant + vowel for consonant in "bdfklmnprstvz" for vowel in "aeiou"]


@dataclass(frozen=True, eq=False)
class Outbreak:
    """A line list, a contact network, and the network label of each case."""

    cascade: Cascade
    network: Network
    truth: dict[str, str]


def invented_outbreak(
    people: int = 1200,
    cases: int = 200,
    *,
    unreported: float = 0.1,
    timestamps: bool = False,
    rng: Seed = 0,
) -> Outbreak:
    """Simulate an outbreak in `invented_town(people)`.

    The network misses one pair in twenty, some ages are blank, and some people have had a birthday
    since they were surveyed.

    Parameters
    ----------
    people, cases : int
        The size of the town, and the number of reported cases at which observation stops.
    unreported : float
        The probability that a case is not reported.
    timestamps : bool
        Spread along timestamped contacts, with a mean lag of a day, and record onsets to the hour.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    Outbreak
        Its line list has "age", "sex" and the date of "onset".

    Examples
    --------
    >>> outbreak = invented_outbreak(people=300, cases=40)
    >>> len(outbreak.cascade), list(outbreak.cascade.attributes)
    (40, ['age', 'sex', 'onset'])
    """
    generator = as_generator(rng)
    town = invented_town(people, timestamps=timestamps, rng=generator)
    spreading: dict[str, Any] = {"q": 0.24, "weight": "minutes", "delay": 0.5}
    if timestamps:
        spreading = {"q": 0.4, "lag": SECONDS_PER_DAY, "resolution": 3600}
    run = simulate(
        base=town, s=0.95, unreported=unreported, min_size=cases, max_size=cases, rng=generator,
        **spreading,
    )  # fmt: skip
    size = len(run.cascade)
    age = run.cascade.attributes["age"] + (generator.random(size) < BIRTHDAY_PROBABILITY)
    age[generator.random(size) < BLANK_AGE_PROBABILITY] = np.nan
    onset = date = run.cascade.attributes["onset"]
    if not timestamps:
        days = np.rint((onset - onset.min()) * SERIAL_INTERVAL_DAYS).astype("timedelta64[D]")
        date = (FIRST_DAY + days).astype("datetime64[s]")
    columns = {"age": age, "sex": run.cascade.attributes["sex"], "onset": date}
    # Cases are numbered in order of onset.
    ids = [f"C{rank + 1:03}" for rank in np.argsort(np.argsort(onset, kind="stable")).tolist()]
    cascade = replace(run.cascade, labels=ids, attributes=columns, time="onset")
    truth = dict(zip(ids, map(str, run.truth.values()), strict=True))
    return Outbreak(cascade, run.network, truth)


def invented_reposts(people: int = 300, cascades: int = 80, *, rng: Seed = 0) -> Outbreak:
    """Simulate repost trees of 5 to 12 users on the network of `invented_town(people)`.

    Parameters
    ----------
    people, cascades : int
        The size of the town, and the number of trees, from 2.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    Outbreak
        Its cascade is the union of the trees, with each user's "sex" and each post's time.
    """
    cascades, generator = check_count("cascades", cascades, 2), as_generator(rng)
    town = replace(invented_town(people, rng=generator), edge_attributes={})
    run = simulate(
        base=town, s=0.95, q=0.15, delay=0.7, cascades=cascades, min_size=5, max_size=12,
        rng=generator,
    )  # fmt: skip
    posts = run.cascade.posts
    assert posts is not None
    assert posts.time is not None
    start = np.sort(generator.uniform(0, LOGGED_DAYS * SECONDS_PER_DAY, cascades))
    time = FIRST_DAY + (start[posts.tree] + 3600 * posts.time).astype("timedelta64[s]")
    tree_labels = [f"post{index + 1:03}" for index in range(cascades)]
    ids = [f"U{label:04}" for label in run.cascade.labels]
    cascade = replace(
        run.cascade,
        labels=ids,
        attributes={"sex": run.cascade.attributes["sex"]},
        time=None,
        posts=replace(posts, tree_labels=tree_labels, time=time, time_name="time"),
    )
    return Outbreak(cascade, run.network, dict(zip(ids, map(str, run.truth.values()), strict=True)))


def invented_town(people: int = 1200, *, timestamps: bool = False, rng: Seed = 0) -> Network:
    """Draw households, school classes, workplaces and friends of similar age.

    Parameters
    ----------
    people : int
        The number of vertices, from 50 to 1,000,000. The mean degree is about 10.
    timestamps : bool
        Give the edges four weeks of contacts with dates and durations, in place of "minutes".
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    Network
        People have a "name", an "age" and a "sex", and edges have "minutes" of contact a day.
    """
    people, generator = check_count("people", people, 50, 1_000_000), as_generator(rng)
    household, age = _draw_households(people, generator)
    pupils = np.flatnonzero((age >= SCHOOL_AGES[0]) & (age <= SCHOOL_AGES[1]))
    pupils = pupils[np.argsort(age[pupils], kind="stable")]
    workers = np.flatnonzero((age >= WORKING_AGES[0]) & (age <= WORKING_AGES[1]))
    layers = [
        (_list_group_pairs(household), HOME),
        (_draw_group_pairs(pupils, *SCHOOL_CLASS, generator), GROUP),
        (_draw_group_pairs(generator.permutation(workers), *WORKPLACE, generator), GROUP),
        (_draw_friend_pairs(age, generator), FRIENDS),
    ]
    edges = np.concatenate([pairs for pairs, _ in layers])
    venues = np.repeat([venue for _, venue in layers], [len(pairs) for pairs, _ in layers], axis=0)
    minutes = np.ceil(venues[:, 0] * generator.lognormal(0, 0.5, len(edges)))
    surnames = _draw_words(household.max() + 1, 3, generator)[household]
    columns = {
        "name": _draw_words(people, 2, generator) + " " + surnames,
        "age": age,
        "sex": generator.choice(np.array(["F", "M"], dtype=object), people),
    }
    # Shuffled, so that an id does not reveal a household.
    position = generator.permutation(people)
    labels = [f"P{v + 1:04}" for v in range(people)]
    attributes = take_rows(columns, np.argsort(position))
    if not timestamps:
        return Network.from_edges(position[edges], labels, attributes, {"minutes": minutes})
    edge, time, duration = _draw_contacts(venues, minutes, generator)
    return Network.from_edges(
        position[edges[edge]], labels, attributes, contact_times=time, contact_durations=duration
    )


def _draw_contacts(
    venues: np.ndarray, minutes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each contact's edge, start and seconds. `venues` has each edge's `Venue` as a row."""
    _, daily_probability, first_hour, last_hour = venues.T
    edge, day = np.nonzero(rng.random((len(venues), LOGGED_DAYS)) < daily_probability[:, None])
    hour = 24 * day + rng.uniform(first_hour[edge], last_hour[edge])
    time = (FIRST_DAY + (60 * hour).astype("timedelta64[m]")).astype("datetime64[s]")
    return edge, time, 60 * np.ceil(minutes[edge] * rng.uniform(0.2, 1, len(edge)))


def _draw_households(people: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's household and age: one or two adults, then the first one's children."""
    sizes = rng.choice(list(HOUSEHOLD_SIZES), people, p=list(HOUSEHOLD_SIZES.values()))
    household = np.repeat(np.arange(people), sizes)[:people]
    member_index = np.arange(people) - np.searchsorted(household, household)
    head_age = np.where(sizes > 2, rng.uniform(28, 52, people), rng.triangular(20, 62, 92, people))
    head_age = head_age[household]
    adult_age = np.maximum(head_age + rng.normal(0, 3, people), WORKING_AGES[0])
    child_age = np.maximum(head_age - rng.uniform(24, 36, people), rng.uniform(0, 3, people))
    return household, np.floor(np.where(member_index < 2, adult_age, child_age))


def _list_group_pairs(group: np.ndarray) -> np.ndarray:
    """Return every pair of indices with the same value in the sorted array `group`."""
    pairs = [np.empty((0, 2), int)]
    for offset in range(1, np.bincount(group, minlength=1).max() + 1):
        first = np.flatnonzero(group[:-offset] == group[offset:])
        pairs.append(np.column_stack([first, first + offset]))
    return np.concatenate(pairs)


def _draw_group_pairs(
    members: np.ndarray, size: int, mean_degree: float, rng: np.random.Generator
) -> np.ndarray:
    """Split `members` into consecutive groups of `size`, each an Erdős–Rényi graph."""
    pairs = members[_list_group_pairs(np.arange(len(members)) // size)]
    return pairs[rng.random(len(pairs)) < mean_degree / (size - 1)]


def _draw_friend_pairs(age: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw negative binomial degrees, and pair the stubs in order of noisy age."""
    degree = rng.poisson(rng.gamma(2, MEAN_FRIEND_COUNT / 2, len(age)))
    stubs = np.repeat(np.arange(len(age)), degree)
    stubs = stubs[np.argsort(age[stubs] + rng.normal(0, FRIEND_AGE_DEVIATION, len(stubs)))]
    return stubs[: len(stubs) // 2 * 2].reshape(-1, 2)


def _draw_words(count: int, syllable_count: int, rng: np.random.Generator) -> np.ndarray:
    words = rng.choice(_SYLLABLES, (count, syllable_count)).tolist()
    return np.array(["".join(word).capitalize() for word in words], dtype=object)
