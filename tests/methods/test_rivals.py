"""Group DRO and the annotator layers, against their definitions."""

import jax
import numpy as np
import pytest
from scipy.special import expit

from madjax.answers.votes import Votes
from madjax.learners.transformer.labels import plain_labels, vote_panel
from madjax.learners.transformer.network.annotators import AnnotatorHeads, CrowdLayer
from madjax.methods.ensembles import alone
from madjax.methods.groups import dro
from madjax.methods.losses import soft_cross_entropy
from madjax.methods.objective import example_losses, plain_losses
from madjax.methods.samplers import speaker_balanced
from madjax.types import Outputs

POOLED = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)


def test_dro_raises_the_weight_of_the_worst_speaker():
    losses, speaker = np.array([1.0, 3, 8, 99]), np.array([0, 0, 1, 1])
    present = np.array([True, True, True, False])
    shares, log_weights = dro(losses, speaker, present, np.zeros(3), step=0.1)
    weights = np.exp(0.1 * np.array([2, 8, 0]))
    weights /= weights.sum()
    np.testing.assert_allclose(np.exp(log_weights), weights, rtol=1e-5)
    assert shares @ losses == pytest.approx(weights @ [2, 8, 0])


def test_balanced_batches_draw_each_speaker_alike():
    speaker = np.repeat([0, 1, 2], [24, 5, 1])
    drawn = speaker_balanced(np.random.default_rng(0), np.zeros((30, 1)), speaker)
    assert np.bincount(speaker[drawn]).tolist() == [10, 10, 10]


def test_annotator_heads_combine_by_noisy_or():
    layer = AnnotatorHeads(2, (1.0, 1.0, 1.0))
    (logits, votes), _ = layer.init_with_output(jax.random.key(0), POOLED)
    np.testing.assert_allclose(expit(logits), 1 - (1 - expit(votes)).prod(axis=1), rtol=1e-5)


def test_a_crowd_layer_starts_with_faithful_annotators():
    (logits, votes), _ = CrowdLayer(2, (1.0, 1.0)).init_with_output(jax.random.key(0), POOLED)
    np.testing.assert_array_equal(votes, np.stack([logits, logits], axis=1))


def test_only_the_votes_that_were_cast_count():
    votes = Votes(np.array([0, 0, 1]), np.array([4, 7, 9]), np.array([[True], [False], [True]]))
    labels = plain_labels(np.ones((2, 1)))._replace(panel=vote_panel(votes))
    logits = np.array([[0.5, -1, 50], [50, 50, 2]])
    found = plain_losses(
        Outputs(np.zeros((2, 1)), np.ones((2, 1)), None, logits[..., None]), labels
    )
    expected = [-(np.log(expit(0.5)) + np.log(expit(1))) / 2, -np.log(expit(2))]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_soft_labels_with_a_head_per_annotator_learn_each_annotators_own_vote():
    votes = Votes(np.array([0, 0]), np.array([0, 1]), np.array([[True], [False]]))
    labels = plain_labels(np.ones((1, 1)))._replace(
        panel=vote_panel(votes), vote_share=np.full((1, 1), 0.5)
    )
    outputs = Outputs(np.zeros((1, 1)), np.zeros((1, 1)), np.zeros(0), np.array([[[9.0], [-9.0]]]))
    assert example_losses(outputs, labels, ensemble=alone, loss=soft_cross_entropy) < 1e-3
