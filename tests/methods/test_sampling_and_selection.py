import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from madjax.methods.samplers import class_aware
from madjax.methods.selection import co_teaching, co_teaching_plus

# Six of one class, one of another, two with no label; the third class is never chosen.
TARGETS = np.array([[1, 0, 0]] * 6 + [[0, 1, 0]] + [[0, 0, 0]] * 2, float)


def test_class_aware_sampling_draws_classes_equally_and_cycles():
    times = np.bincount(class_aware(np.random.default_rng(0), TARGETS), minlength=9)
    assert sorted(times[:6]) == [0, 1, 1, 1, 1, 1]
    assert list(times[6:]) == [5, 0, 0]


def test_class_aware_sampling_can_draw_the_unlabelled():
    drawn = class_aware(np.random.default_rng(0), TARGETS, per_class=6, with_empty=True)
    assert list(np.bincount(drawn)) == [1] * 6 + [6, 3, 3]


def peer_picks(losses, pool, epoch):
    keep = math.floor(round((1 - 0.2 * min(epoch / 4, 1)) * len(pool), 6)) or len(pool)
    return [sorted(sorted(pool, key=lambda i: (own[i], i))[:keep]) for own in losses[::-1]]


@given(
    arrays(np.float32, (2, 12), elements=st.integers(0, 5)),
    arrays(bool, (2, 12, 2)),
    st.integers(1, 12),
    st.integers(0, 6),
)
def test_selection_matches_a_plain_sort(losses, says_yes, size, epoch):
    present, logits = np.arange(12) < size, np.where(says_yes, 1.0, -1.0)
    everyone = list(range(size))
    disputed = [i for i in everyone if (says_yes[0, i] != says_yes[1, i]).any()]
    for select, pool in (
        (co_teaching, everyone),
        (co_teaching_plus, disputed if epoch >= 1 and disputed else everyone),
    ):
        kept = select(losses, logits, present, np.int32(epoch))
        whole = select is co_teaching_plus and epoch >= 1 and not disputed
        expected = [list(everyone)] * 2 if whole else peer_picks(losses, pool, epoch)
        assert [list(np.flatnonzero(mask)) for mask in kept] == expected
