"""Seeded simulations with planted effects. Run with -s to print the figures that docs/statistics.md quotes."""

import numpy as np
import pytest

from stylescope.prompts.gram import Gram
from stylescope.prompts.placebo import Effects, category_shares
from stylescope.prompts.text_effects import KEYS, differences_from_placebo, net_longer
from stylescope.prompts.verdicts import effect_scale

DRAWS = 1000
SIZE = 48
PLACEBOS = [3, 4, 5, 6]
BOUNDS = {15: (0.90, 1), 40: (0.92, 0.98), 500: (0.92, 0.98)}


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.fixture(scope="module")
def population():
    """[tasks, styles, size]: tasks differ in how far they move, and noise is heavy-tailed, uneven and shared."""
    rng = np.random.default_rng(0)
    n = 10_000
    one, other, third = np.linalg.qr(rng.normal(size=(SIZE, 3)))[0].T
    planted = np.stack([one, 0.7 * unit(one + other), 0.5 * unit(third - one), *rng.normal(size=(4, SIZE)) / 25])
    spectrum = unit(np.arange(1, SIZE + 1) ** -0.5)
    noise = (rng.normal(size=(n, 7, SIZE)) + rng.normal(size=(n, 1, SIZE)) * rng.normal(size=(7, 1))) * spectrum
    gains = rng.lognormal(0, 0.35, (n, 7, 1))
    gains[::3] *= 0.6  # a weaker category
    return gains * planted + 0.7 * noise * rng.lognormal(0, 0.25, (n, 1, 1))


def truths(population):
    """The planted values, by their definitions."""
    centred = population - population.mean(1, keepdims=True)
    means = population.mean(0)
    spread = means[PLACEBOS].var(0, ddof=1).sum()
    apart = means - means[PLACEBOS].mean(0)
    inner = apart @ apart.T - spread / len(PLACEBOS)
    rho = (centred.mean(0) ** 2).sum(1) / (centred**2).sum(2).mean(0)
    first = population[:, 0] - population[:, PLACEBOS].mean(1)
    return {
        "rho, strong": rho[0],
        "rho, weak": rho[1],
        "cosine, centred": unit(centred.mean(0)[0]) @ unit(centred.mean(0)[2]),
        "cosine, against the placebo": inner[0, 1] / np.sqrt(inner[0, 0] * inner[1, 1]),
        "strength": np.sqrt(inner[0, 0] / spread),
        "share of a joint effect": (2 * inner[1, 0] - inner[1, 1]) / inner[0, 0],
        "share in a category": first[::3].mean(0) @ first.mean(0) / (first.mean(0) @ first.mean(0)),
    }


def intervals(states, in_category):
    gram = Gram.of(states - states.mean(1, keepdims=True))
    effects, rho = Effects(gram, np.eye(7)[:3], PLACEBOS), gram.rho()
    return [
        rho.at(0),
        rho.at(1),
        gram.cosine().at(0, 2),
        effects.cosine().at(0, 1),
        effects.strength().at(0),
        effects.share_given_by(1, 0),
        category_shares(states[:, 0] - states[:, PLACEBOS].mean(1), [in_category])[0],
    ]


def check(coverage, n_tasks):
    print(f"\n{n_tasks} tasks:", {name: f"{share:.1%}" for name, share in coverage.items()})
    least, most = BOUNDS[n_tasks]
    assert {name: share for name, share in coverage.items() if not least <= share <= most} == {}


@pytest.mark.parametrize("n_tasks", BOUNDS)
def test_intervals_of_the_geometry_cover_the_planted_values(population, n_tasks):
    rng, truth = np.random.default_rng(n_tasks), truths(population)
    hits = []
    for _ in range(DRAWS):
        tasks = 3 * rng.integers(len(population) // 3, size=n_tasks) + np.arange(n_tasks) % 3
        found = intervals(population[tasks], np.arange(0, n_tasks, 3))
        hits.append([each.low <= value <= each.high for each, value in zip(found, truth.values(), strict=True)])
    check(dict(zip(truth, np.mean(hits, 0), strict=True)), n_tasks)


def test_the_correction_removes_the_floor_that_few_tasks_put_under_rho():
    rng = np.random.default_rng(0)
    grams = [Gram.of(rng.normal(size=(15, 2, 500))) for _ in range(50)]
    assert np.mean([gram.plain_rho() for gram in grams]) == pytest.approx(1 / 15, abs=0.003)
    assert np.mean([gram.rho().estimate for gram in grams]) < 0.003


def test_shared_placebos_do_not_make_unrelated_wordings_look_alike():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(5, 4000)) + rng.normal(size=(40, 5, 4000))
    first, second = states.mean(0)[:2] - states.mean(0)[2:].mean(0)
    assert unit(first) @ unit(second) == pytest.approx(0.25, abs=0.04)
    assert Effects(Gram.of(states), np.eye(5)[:2], [2, 3, 4]).cosine().estimate[0, 1] == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize("n_tasks", [15, 40])
def test_a_wording_drawn_like_the_placebos_is_rarely_given_an_effect(n_tasks):
    rng = np.random.default_rng(n_tasks)
    spectrum, found = np.arange(1, SIZE + 1) ** -0.25, 0
    for _ in range(DRAWS):
        states = (rng.normal(size=(4, SIZE)) + 2 * rng.normal(size=(n_tasks, 4, SIZE))) * spectrum
        strength = Effects(Gram.of(states), np.eye(4)[:1], [1, 2, 3]).strength().at(0)
        found += effect_scale(3).judge(strength, n_tasks).name == "effect"
    print(f"\n{n_tasks} tasks: false effects in {found / DRAWS:.1%} of runs")
    assert found / DRAWS <= 0.07


def simulated_replies(rng, n_tasks, n_styles, shift=0.0, cap=6.0):
    """Values [tasks, styles, KEYS]: skewed, mostly zero or cut off at a cap. The last style is shifted."""
    values = rng.lognormal(0, 0.7, (n_tasks, n_styles, len(KEYS))) + rng.normal(size=(n_tasks, 1, len(KEYS)))
    values[:, :, KEYS.index("commas_per_100_words")] *= rng.random((n_tasks, n_styles)) < 0.3
    values[:, -1, 0] += shift
    lengths = rng.lognormal(1.5, 0.5, (n_tasks, n_styles)) * rng.lognormal(0, 0.5, (n_tasks, 1))
    values[:, :, KEYS.index("truncated")] = lengths > cap
    values[:, :, KEYS.index("longer")] = net_longer(np.where(lengths > cap, np.inf, lengths), [0, 1, 2])
    return values


@pytest.mark.parametrize("n_tasks", BOUNDS)
def test_text_differences_cover_the_planted_shift_and_rarely_invent_a_finding(n_tasks):
    rng = np.random.default_rng(n_tasks)
    groups, columns = [[3], [4], [5], [3, 4, 5], [6]], [KEYS.index(key) for key in ("flesch", "longer", "truncated")]
    hits, false = [], []
    for _ in range(DRAWS):
        found = differences_from_placebo(simulated_replies(rng, n_tasks, 7, shift=1.0), groups, [0, 1, 2])
        low, high = found["difference_low"][-1, columns], found["difference_high"][-1, columns]
        hits.append((low <= [1, 0, 0]) & (high >= [1, 0, 0]))
        found["finding"][-1, 0] = False
        false.append(found["finding"].any())
    check(dict(zip(("text difference", "net share longer", "share cut off"), np.mean(hits, 0), strict=True)), n_tasks)
    print(f"any false finding in {np.mean(false):.1%} of runs")
    assert np.mean(false) <= 0.07
