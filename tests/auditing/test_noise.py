import numpy as np
import pandas as pd

from naghma.auditing.noise import count_wrong, fit_noise
from naghma.auditing.suspects import judge
from tests.auditing.archives import clouds


def test_a_groups_labels_never_reach_its_own_probabilities():
    truth = np.arange(60) % 3
    table = pd.DataFrame({"label": truth, "group": np.arange(60) // 6, "copies": 0, "unjudged": ""})
    swapped = table.assign(label=truth[[1, 0, *range(2, 60)]])
    before, after = (
        judge(each, clouds(truth, spread=1.5), references=60, rng=np.random.default_rng(0)).probabilities
        for each in (table, swapped)
    )
    np.testing.assert_array_equal(before[:6], after[:6])
    assert not np.allclose(before[6:], after[6:])


def test_the_noise_and_its_count_are_recovered():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([0.05] * 5, 3000)
    truth = (probabilities.cumsum(axis=1) > rng.random((3000, 1))).argmax(axis=1)
    wrong = rng.random(3000) < 0.2
    labels = (truth + wrong) % 5
    noise = fit_noise(probabilities, labels)
    np.testing.assert_allclose(noise, 0.8 * np.eye(5) + 0.2 * np.roll(np.eye(5), 1, axis=1), atol=0.03)
    mean, deviation = count_wrong(probabilities, labels, noise, np.ones(3000, bool))
    assert abs(mean - wrong.sum()) < 3 * deviation < 60
