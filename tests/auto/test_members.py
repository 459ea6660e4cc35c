"""The base models: their arithmetic against a library's, and what they make of awkward columns."""

from zlib import crc32

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier

from fairpipe.data.inputs import MIN_UNITS, Inputs
from fairpipe.data.scaling import Scaling
from fairpipe.methods.auto.features import Featuriser
from fairpipe.methods.auto.fit_learners import _additive_losses
from fairpipe.methods.auto.ngrams import Ngrams, NgramSets
from fairpipe.methods.auto.targets import Fold, Targets
from fairpipe.methods.auto.trees import Forest, Trees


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
    assert forest.scores(codes[:9, :3], variants=5) == pytest.approx(by_last_column[:9])
    codes[:, 3] = 4
    assert by_last_column[:, 4] == pytest.approx(forest.scores(codes)[:, 0])


def test_trees_that_cannot_be_copied_faithfully_are_left_out(monkeypatch, capsys):
    rng = np.random.default_rng(0)
    table, groups = rng.normal(size=(400, 2)), rng.integers(2, size=400)
    targets = Targets((table[:, 0] > 0) * 1, groups, np.ones(400, np.float32), (2, 2))
    folds = [Fold(targets.only(np.arange(400) < 300), targets.only(np.arange(400) >= 300))]
    features = Featuriser.fit(Inputs(table=table), np.arange(400), 4)[1]
    [trees] = Trees.fit(features, folds, rng)
    assert len(trees.classes.outputs)
    assert not np.isin(trees.edges, table).any()  # no row's own value is kept
    monkeypatch.setattr(Forest, "_copy", lambda *_: None)
    assert not len(Trees.fit(features, folds, rng)[0].classes.outputs)
    assert "trees cannot be read" in capsys.readouterr().err


def test_the_loss_is_the_likelihood_with_unknown_groups_summed_out():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(3, size=40), rng.integers(-1, 2, size=40)
    scores, bias = (torch.tensor(rng.normal(size=s)).float() for s in [(40, 5), (3, 2)])
    logits = scores[:, :3, None] + scores[:, None, 3:] + bias
    own = logits.flatten(1).softmax(1).reshape(40, 3, 2)[range(40), labels]
    likelihood = torch.where(torch.tensor(groups < 0), own.sum(1), own[range(40), groups])
    losses = _additive_losses(scores.T, bias, Targets(labels, groups, np.ones(40), (3, 2)))
    assert losses.numpy() == pytest.approx(-likelihood.log().numpy(), abs=1e-5)


def test_ngrams_keep_only_what_enough_units_share_and_know_a_new_word_by_its_pieces():
    shared = [f"Good dog {index}" for index in range(MIN_UNITS)]
    rare = [f"{index} secretive" for index in range(MIN_UNITS - 1)]
    texts = np.array([*shared, *rare, *["account 4829173"] * 20, ""], object)[:, None]
    units = np.arange(len(texts)).clip(max=len(shared) + len(rare))  # the copies are one unit
    ngrams = Ngrams.fit(NgramSets.of(texts), units, most=100)
    assert ngrams.terms.tolist() == sorted(map(crc32, [b"good", b"dog", b"good dog", b" good"]))
    new = np.array([["goodness"], ["secretive account 4829173"]], object)
    [terms], [words, pieces] = ngrams(NgramSets.of(new))
    assert terms.nnz == 0
    assert np.diff((words @ pieces).indptr).tolist() == [6, 0]  # <go goo ood <goo good <good


def test_a_long_text_is_read_whole():
    texts = np.array([["and " * 3000 + "finally"]] * MIN_UNITS, object)
    design, features = Featuriser.fit(Inputs(texts=texts), np.arange(MIN_UNITS), 4)
    assert crc32(b"finally") in design.ngrams.terms
    assert design(Inputs(texts=texts)).blocks[0][0].nnz == features.blocks[0][0].nnz


def test_a_sparse_column_of_too_few_units_leaves_no_trace():
    matrix = sparse.lil_array((20, 1000))
    matrix[:, 0], matrix[: MIN_UNITS - 1, 1] = 1, 4829173
    design, features = Featuriser.fit(Inputs(sparse=matrix.tocsr()), np.arange(20), 4)
    assert np.isfinite(design.typical).sum() == 1 and not features.blocks[0][0][:, [1]].sum()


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
