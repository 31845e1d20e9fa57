import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from stylescope.corpus import start
from stylescope.corpus.features import head, unit


def planted(count, questions=150):
    """Features in which the question's topic is far louder than the style."""
    random = np.random.default_rng(count)
    question, style = np.divmod(np.arange(questions * count), count)
    topics = 3 * random.normal(size=(questions, 10)) @ random.normal(size=(10, 40))
    x = topics[question] + random.normal(size=(count, 40))[style] + random.normal(size=(len(style), 40))
    return (x - x.mean(0)) / np.sqrt(x.var(0).sum()), question, style


@pytest.mark.parametrize("count", [2, 3, 5])
def test_planted_styles_are_counted_and_found_on_new_questions(count):
    x, question, style = planted(count)
    seen = question < 100
    assert start.choose_count(x[seen], question[seen], seed=0)[0] == count
    heads = start.informed_heads(x[seen], question[seen], count, seed=0)

    def recovered(codes):
        return adjusted_rand_score(style[~seen], KMeans(count, n_init=3, random_state=0).fit_predict(unit(codes)))

    assert recovered(head(heads, "style", x[~seen])) > 0.9
    assert recovered(head(heads, "content", x[~seen])) < 0.1
    assert recovered(x[~seen]) < 0.1


def test_question_means_follow_scattered_rows():
    means = start.question_means(np.array([[1.0], [10], [3], [7]]), np.array([9, 2, 9, 4]))
    assert means.ravel().tolist() == [2, 10, 2, 7]
