"""The base models: their arithmetic against a library's, and what they make of awkward columns."""

from zlib import crc32

import numpy as np
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier

from fairpipe.data.scaling import Scaling
from fairpipe.methods.auto.ngrams import Counted, Ngrams
from fairpipe.methods.auto.targets import Targets, additive_loss
from fairpipe.methods.auto.trees import Forest


@pytest.mark.parametrize("classes", [2, 3])
def test_trees_as_arrays_score_as_scikit_learn_does(classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, [200, 9, 30, 60], (900, 4)).astype(np.uint8)
    codes[:, 1] *= 3  # categories with holes between their codes
    labels = (codes[:, 0] // 70 + codes[:, 1] % 2 + (codes[:, 3] % 7 == 0)) % classes
    codes[rng.random(codes.shape) < 0.1] = 255
    codes[-20:, 1] = 4  # a category that training lacks
    values, is_category = np.where(codes == 255, np.nan, codes), np.array([0, 1, 0, 1], bool)
    model = HistGradientBoostingClassifier(
        max_iter=12, max_leaf_nodes=16, categorical_features=is_category
    ).fit(values[:700], labels[:700])
    forest = Forest.of(model, codes[:700], is_category, classes)
    expected = model.decision_function(values).reshape(900, -1)
    scores = Forest.mean([forest, forest]).scores(codes)[:, 0]
    assert scores[:, -expected.shape[1] :] == pytest.approx(expected, abs=1e-5)
    by_last_column = forest.scores(codes[:, :3], variants=5)
    codes[:, 3] = 4
    assert by_last_column[:, 4] == pytest.approx(forest.scores(codes)[:, 0])


def test_the_loss_and_its_gradients_are_the_likelihoods_with_unknown_groups_summed_out():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(3, size=40), rng.integers(-1, 2, size=40)
    weights = rng.random(40).astype(np.float32)
    scores, bias = (torch.tensor(rng.normal(size=s), requires_grad=True) for s in [(40, 5), (3, 2)])
    logits = scores[:, :3, None] + scores[:, None, 3:] + bias
    own = logits.flatten(1).softmax(1).reshape(40, 3, 2)[range(40), labels]
    likelihood = torch.where(torch.tensor(groups < 0), own.sum(1), own[range(40), groups])
    expected = -(torch.tensor(weights) * likelihood.log()).sum()
    expected.backward()
    targets = Targets(labels, groups, weights, (3, 2))
    loss, by_score, by_bias = additive_loss(scores.detach().numpy(), bias.detach().numpy(), targets)
    assert loss == pytest.approx(expected.item())
    assert by_score == pytest.approx(scores.grad.numpy(), abs=1e-5)
    assert by_bias == pytest.approx(bias.grad.numpy(), abs=1e-5)


def test_ngrams_keep_what_two_texts_share_and_know_a_new_word_by_its_pieces():
    texts = np.array([["Good dog"], ["good  DOG!"], ["lonely"], [""]], object)
    ngrams = Ngrams.fit(Counted.of(texts), most=100)
    shared = [b"good", b"dog", b"good dog", b" good"]
    assert ngrams.terms.tolist() == sorted(map(crc32, shared))
    [terms], [words, pieces] = ngrams(Counted.of(np.array([["goodness"], ["xyz"]], object)))
    assert terms.nnz == 0
    assert np.diff((words @ pieces).indptr).tolist() == [6, 0]  # <go goo ood <goo good <good


@pytest.mark.parametrize(
    "distort",
    [
        lambda x: x * 1e30 + 1e32,
        lambda x: x * 1e-30,
        lambda x: np.exp(5 * x),
        lambda x: np.where(np.arange(len(x))[:, None] % 500, x, 99999),
        lambda x: np.where(np.arange(len(x))[:, None] % 500, x, -1e300),
    ],
)
def test_a_columns_scale_tail_and_stray_values_do_not_matter(distort):
    values = np.random.default_rng(0).normal(size=(2000, 1))
    scaling = Scaling.fit(distort(values), np.zeros(1, int))
    assert np.quantile(abs(scaling(distort(values)) - values), 0.95) < 0.15
    assert abs(scaling(np.array([[1e308], [-1e308]]))).max() <= 8


def test_a_code_for_missing_in_a_third_of_the_rows_does_not_crush_the_other_values():
    values = np.random.default_rng(0).normal(size=(900, 1))
    values[:300] = 99999
    assert Scaling.fit(values, np.zeros(1, int))(values)[300:].std() > 0.5


def test_categories_are_one_hot_and_a_gap_has_its_own_column():
    table = np.array([[0, 1.0], [2, np.nan], [1, 1.0]])
    scaling = Scaling.fit(table, np.array([3, 0]))
    assert scaling(table).tolist() == [[1, 0, 0, 0, 0], [0, 0, 1, 0, 1], [0, 1, 0, 0, 0]]
    assert scaling(np.array([[np.nan, 5]])).tolist() == [[0, 0, 0, 0, 0]]
