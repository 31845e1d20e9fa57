"""Seeded simulations with planted effects. Run with -s to print the figures that docs/statistics.md quotes."""

import numpy as np
import pytest

from stylescope.prompts.gram import Gram
from stylescope.prompts.metrics import Measures
from stylescope.prompts.placebo import Effects, category_share, without_oddest
from stylescope.prompts.text_effects import Texts
from stylescope.prompts.verdicts import EFFECT

DRAWS = 1000
SIZE = 48
KEYS = Measures().keys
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
    effects, rho = Effects(gram, np.eye(7)[:3], [PLACEBOS] * 7), gram.rho()
    first = states[:, 0] - states[:, PLACEBOS].mean(1)
    return [
        rho.at(0),
        rho.at(1),
        gram.cosine().at(0, 2),
        effects.cosine().at(0, 1),
        effects.strength().at(0),
        effects.share_given_by(1, 0),
        category_share((first**2).sum(1), first @ first.sum(0), first @ first[in_category].sum(0), in_category),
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
    assert Effects(Gram.of(states), np.eye(5)[:2], [[2, 3, 4]] * 5).cosine().estimate[0, 1] == pytest.approx(
        0, abs=0.04
    )


@pytest.mark.parametrize("n_tasks", [15, 40])
def test_a_wording_drawn_like_the_placebos_is_rarely_given_an_effect(n_tasks):
    rng = np.random.default_rng(n_tasks)
    spectrum, found = np.arange(1, SIZE + 1) ** -0.25, 0
    for _ in range(DRAWS):
        gram = Gram.of((rng.normal(size=(11, SIZE)) + 2 * rng.normal(size=(n_tasks, 11, SIZE))) * spectrum)
        strength = Effects(gram, np.eye(11)[:1], [without_oddest(gram, list(range(1, 11)))] * 11).strength().at(0)
        found += EFFECT.judge(strength, n_tasks).name == "effect"
    print(f"\n{n_tasks} tasks: false effects in {found / DRAWS:.1%} of runs")
    assert found / DRAWS <= 0.05


def test_one_odd_control_hides_no_effect():
    states = np.random.default_rng(0).normal(size=(11, 500)) + np.random.default_rng(1).normal(size=(24, 11, 500))
    states[:, 0, 0] += 100
    states[:, 4, 1] += 300
    gram = Gram.of(states)
    strength = Effects(gram, np.eye(11)[:1], [without_oddest(gram, list(range(1, 11)))] * 11).strength().at(0)
    assert strength.estimate == pytest.approx(np.hypot(100, 500**0.5) / 500**0.5, rel=0.05)


def simulated_replies(rng, n_tasks, cap=600):
    """Three controls, a wording like them, and one that reads more easily. Values are skewed, often 0 or cut off."""
    values = rng.lognormal(0, 0.7, (n_tasks, 5, len(KEYS))) + rng.normal(size=(n_tasks, 1, len(KEYS)))
    values[:, :, KEYS.index("commas_per_100_words")] *= rng.random((n_tasks, 5)) < 0.3
    values[:, :, KEYS.index("words")] += 50
    values[:, -1, KEYS.index("flesch")] += 1
    lengths = rng.lognormal(6, 0.5, (n_tasks, 5)) * rng.lognormal(0, 0.5, (n_tasks, 1))
    values[:, :, KEYS.index("truncated")] = lengths > cap
    return Texts(KEYS, values, np.minimum(lengths, cap), lengths <= cap, {})


@pytest.mark.parametrize("n_tasks", BOUNDS)
def test_text_differences_cover_the_planted_shift_and_rarely_invent_a_finding(n_tasks):
    rng, planted = np.random.default_rng(n_tasks), {"flesch": 1, "length": 0, "longer": 0, "truncated": 0}
    hits, false = [], []
    for _ in range(DRAWS):
        texts = simulated_replies(rng, n_tasks)
        found = texts.changes([4], [0, 1, 2])
        hits.append(
            [found[key].difference.low <= value <= found[key].difference.high for key, value in planted.items()]
        )
        false.append(any(change.finding for key, change in found.items() if key != "flesch"))
    check(dict(zip(planted, np.mean(hits, 0), strict=True)), n_tasks)
    print(f"any false finding in {np.mean(false):.1%} of wordings")
    assert np.mean(false) <= 0.02
