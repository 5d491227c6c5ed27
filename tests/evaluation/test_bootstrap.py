import numpy as np
import pytest
from scipy import stats

from madjax.evaluation.bootstrap import as_observed, difference_interval, resample
from madjax.evaluation.classes import class_tallies, speaker_by_class_f1
from madjax.evaluation.record import Record


def design(speaker, familiar, person=None):
    return Record._make([None] * len(Record._fields))._replace(
        items=speaker,
        speaker=speaker,
        person=speaker if person is None else person,
        familiar=np.full(len(speaker), familiar),
    )


def f1(said, truth, resamples):
    return speaker_by_class_f1(class_tallies(truth, said), truth, resamples)


def test_the_spread_over_resampled_items_is_that_over_fresh_test_sets():
    rng, speaker = np.random.default_rng(0), np.arange(400) % 2
    truth = rng.random((300, 400, 2)) < 0.3
    said = truth ^ (rng.random(truth.shape) < 0.2)
    plain, resamples = as_observed(speaker, np.arange(400)), resample(design(speaker, True))
    fresh = [f1(*pair, plain)[0] for pair in zip(said, truth, strict=True)]
    resampled = resamples.adjusted(f1(said[0], truth[0], resamples))
    assert resamples.unit == "items" and resampled.mean() == pytest.approx(fresh[0])
    assert resampled.std() == pytest.approx(np.std(fresh), rel=0.2)


@pytest.mark.parametrize("people", [3, 8, 40])
def test_over_new_speakers_a_mean_gets_students_interval(people):
    rng, speaker = np.random.default_rng(0), np.arange(30 * people) % people
    said = rng.random((len(speaker), 1)) < rng.uniform(0.2, 0.9, people)[speaker, None]
    truth, resamples = np.ones_like(said), resample(design(speaker, False))
    each = [2 * said[s::people].sum() / (said[s::people].sum() + 30) for s in range(people)]
    expected = stats.ttest_1samp(each, 0).confidence_interval()
    assert resamples.unit == "speakers"
    found = resamples.interval(f1(said, truth, resamples))
    assert found == pytest.approx(expected, abs=0.03 * (expected.high - expected.low))


def test_people_are_drawn_whole_where_the_scored_speakers_are_groups():
    person = np.arange(60) % 12
    resamples = resample(design(person % 2, False, person), 50)
    for who in range(12):
        assert not np.ptp(resamples.times[:, person[resamples.items] == who], axis=1).any()
    assert resamples.people == 12 and not resamples.whole
    assert resample(design(0 * person, False), 50).unit == "items"


def test_intervals_are_paired_over_items_and_seeds():
    rng, record = np.random.default_rng(0), design(np.arange(12) % 3, True)
    truth, said = rng.random((12, 3)) < 0.5, rng.random((3, 12, 3)) < 0.5
    ours, theirs = (
        np.column_stack([drawn.adjusted(f1(own, truth, drawn)) for own in said])
        for drawn in (resample(record), resample(record))
    )
    assert difference_interval(ours, [0, 1, 2], theirs, [0, 1, 2]) == (0, 0)
    low, high = difference_interval(ours, [0, 1, 2], theirs, [3, 4, 5])
    assert low < 0 < high


def test_resampling_does_not_flatter_always_yes_on_sparse_cells():
    truth = np.arange(200)[:, None] % 20 == 0
    resamples = resample(design(np.arange(200) // 20, True))
    found = resamples.adjusted(f1(np.ones_like(truth), truth, resamples))
    assert np.nanmean(found) == pytest.approx(2 / 21)
