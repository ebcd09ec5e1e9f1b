"""A small invented knowledge base of people, universities, cities and countries."""

from itertools import product

import numpy as np
import pandas as pd

COUNTRIES = ("arden", "borovia", "calder", "dunmark", "elbia", "farland", "galen", "hestia")
FIELDS = ("algebra", "botany", "chemistry", "drama", "economics", "folklore")


def make_graph(n_people: int = 200, noise: float = 0.05, random_state: int = 0) -> pd.DataFrame:
    """Facts with the columns `head`, `relation` and `tail`, which follow a few hidden rules.

    People need a visa for the countries that require one of their own. Professors live in their
    university's city, and students in their advisor's, where they study the advisor's field. So
    the path that answers `lives_in` depends on the kind of person who asks.

    Parameters
    ----------
    n_people : int
        A quarter are professors.
    noise : float
        The share of `lives_in` and `researches` facts that are drawn at random instead.

    Examples
    --------
    >>> make_graph(n_people=20).query("head == 'student_0'")["relation"].unique().tolist()
    ['advised_by', 'citizen_of', 'needs_visa_for', 'lives_in', 'researches']
    """
    if n_people < 4 or not 0 <= noise <= 1:
        raise ValueError(f"need n_people ≥ 4 and noise in [0, 1], not {n_people} and {noise}")
    rng = np.random.default_rng(random_state)

    def pick(options: tuple[str, ...] | list[str]) -> str:
        return options[rng.integers(len(options))]

    facts = []
    cities = []
    for country, place in product(COUNTRIES, ("bay", "hill")):
        cities.append(city := f"{country}_{place}")
        facts += [(city, "city_in", country), (f"{city}_university", "located_in", city)]
    requiring = {}
    for country in COUNTRIES:
        others = [other for other in COUNTRIES if other != country]
        requiring[country] = rng.choice(others, 2, replace=False).tolist()
        facts += [(other, "requires_visa_from", country) for other in requiring[country]]

    n_professors = n_people // 4
    professors: dict[str, tuple[str, str]] = {}
    for number in range(n_people):
        if number < n_professors:
            person = f"professor_{number}"
            city = pick(cities)
            field = pick(FIELDS)
            facts.append((person, "works_at", f"{city}_university"))
        else:
            person = f"student_{number - n_professors}"
            advisor = pick(list(professors))
            city, field = professors[advisor]
            facts.append((person, "advised_by", advisor))
        city = pick(cities) if rng.random() < noise else city
        field = pick(FIELDS) if rng.random() < noise else field
        if number < n_professors:
            professors[person] = city, field
        facts.append((person, "citizen_of", home := pick(COUNTRIES)))
        facts += [(person, "needs_visa_for", country) for country in requiring[home]]
        facts += [(person, "lives_in", city), (person, "researches", field)]
    return pd.DataFrame(facts, columns=["head", "relation", "tail"])


def split_graph(
    facts: pd.DataFrame, test_fraction: float = 0.15, random_state: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """(train, test), where the test facts are a share of those that the hidden rules imply."""
    implied = facts["relation"].isin(["needs_visa_for", "lives_in", "researches"])
    held_out = implied & (np.random.default_rng(random_state).random(len(facts)) < test_fraction)
    return facts[~held_out].reset_index(drop=True), facts[held_out].reset_index(drop=True)
