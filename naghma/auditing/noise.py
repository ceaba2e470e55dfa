"""How labels go wrong, learnt from class probabilities that did not see them.

`probabilities` are (recordings, classes), with two classes or more, and `labels` (recordings,) class numbers. A *noise
matrix* is (classes, classes): the chance that a recording of the row's class is given the column's label.
"""

import numpy as np
from scipy.special import gammaln, softmax

# The Beta prior on the share of wrong labels has this mean, and the weight of this many checked labels.
PRIOR_RATE = 0.05
_PRIOR_LABELS = 20
# A 90% interval reaches this many standard deviations to each side.
NINETY_PERCENT = 1.645
# Candidate concentrations of the Dirichlet prior under which a class's errors fall evenly on the other classes.
_EVENNESS = 2.0 ** np.arange(10)
_ITERATIONS = 20
_POWERS = (1.0, 0.85, 0.7, 0.58, 0.48, 0.4, 0.33, 0.27, 0.22)
# The `tempered` power that suits a classifier with many labels, and the number of labels a class at which that power
# and the likeliest one are weighted equally.
_TRAINED_POWER, _HALF_TRAINED = 0.7, 15
_MOST_FOR_POWER = 4000


def noise_matrix(counts: np.ndarray, rate: float) -> np.ndarray:
    """The noise in which a share `rate` of labels is wrong, in the ways that (true, given) `counts` show.

    The counts are smoothed towards even errors by the Dirichlet prior under which they are likeliest.
    """
    others = 1 - np.eye(len(counts))
    errors, even = counts * others, others / (len(others) - 1)
    seen, totals = errors[errors > 1e-3], errors.sum(axis=1)

    def evidence(firmness: float) -> float:
        each = firmness / (len(others) - 1)
        return (gammaln(seen + each) - gammaln(each)).sum() - (gammaln(totals + firmness) - gammaln(firmness)).sum()

    errors += max(_EVENNESS, key=evidence) * even
    return (1 - rate) * (1 - others) + rate * errors / errors.sum(axis=1, keepdims=True)


def confusions(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(true, given) counts, from (recordings, classes) probabilities of the true class."""
    counts = np.zeros((truth.shape[1],) * 2)
    np.add.at(counts.T, labels, truth)
    return counts


def posterior(probabilities: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    """Each recording's true class, given both its sound and its label. `likelihood` is `noise.T[labels]`."""
    joint = probabilities * likelihood
    return joint / joint.sum(axis=1, keepdims=True)


def fit_noise(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The noise matrix that explains the labels best, by expectation-maximisation.

    All classes share one error rate, so a class that is merely hard to recognise is not taken to be all mislabelled.
    Each class has its own distribution of wrong labels, so a frequent confusion, such as setar for tar, is learnt.
    """
    noise = noise_matrix(confusions(probabilities, labels), PRIOR_RATE)
    for _ in range(_ITERATIONS):
        counts = confusions(posterior(probabilities, noise.T[labels]), labels)
        wrong = counts.sum() - counts.trace()
        noise = noise_matrix(counts, min((wrong + PRIOR_RATE * _PRIOR_LABELS) / (len(labels) + _PRIOR_LABELS), 0.5))
    return noise


def tempered(probabilities: np.ndarray, power: float) -> np.ndarray:
    """`probabilities` at the temperature 1 / `power`, which makes them less confident for a `power` below 1."""
    raised = probabilities**power
    return raised / raised.sum(axis=1, keepdims=True)


def likeliest_power(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The `tempered` power that explains the labels best, each with its own noise.

    It is nearer 1 with more labels. With a few a class, a label that surprises the model is explained about as well by
    the model being too sure of itself as by the label being wrong.
    """
    stride = -(-len(labels) // _MOST_FOR_POWER)
    probabilities, labels = probabilities[::stride], labels[::stride]

    def fit(power: float) -> float:
        soft = tempered(probabilities, power)
        noise = fit_noise(soft, labels)
        return np.log((soft * noise.T[labels]).sum(axis=1)).sum() + _PRIOR_LABELS * np.log(noise[0, 0])

    return max(_POWERS, key=fit)


def plausible_powers(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A low, a best and a high `tempered` power.

    The likeliest power explains some wrong labels away as the classifier's own errors. So a low one is drawn towards
    the power that suits a well-trained classifier, the more so the more labels each class has.
    """
    each = len(labels) / len(np.unique(labels))
    likeliest, trained = likeliest_power(probabilities, labels), each / (each + _HALF_TRAINED)
    best = likeliest ** (1 - trained) * max(likeliest, _TRAINED_POWER) ** trained
    return best * np.exp(np.array([-1, 0, 1]) * (0.1 + 0.2 * (1 - trained)))


def count_wrong(
    probabilities: np.ndarray, labels: np.ndarray, noise: np.ndarray, counted: np.ndarray
) -> tuple[float, float]:
    """The mean and standard deviation of how many `counted` labels are wrong, integrated over the error rate."""
    fitted = 1 - noise[0, 0]
    if_right = probabilities[np.arange(len(labels)), labels]
    if_wrong = (probabilities * (noise - np.diag(np.diag(noise))).T[labels]).sum(axis=1) / fitted
    log_weights, means, variances = [], [], []
    reach = 6 / np.sqrt(len(labels))
    for rate in np.linspace(max(fitted - reach, 0), min(fitted + reach, 0.5), 202)[1:-1]:
        either = (1 - rate) * if_right + rate * if_wrong
        wrong = counted * rate * if_wrong / either
        prior = (_PRIOR_LABELS * PRIOR_RATE - 1) * np.log(rate) + _PRIOR_LABELS * (1 - PRIOR_RATE) * np.log1p(-rate)
        log_weights.append(np.log(either).sum() + prior)
        means.append(wrong.sum())
        variances.append(wrong @ (1 - wrong))
    weights = softmax(log_weights)
    mean = weights @ means
    return float(mean), float(np.sqrt(weights @ (variances + (means - mean) ** 2)))
