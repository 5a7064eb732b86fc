import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bandwise.ran.allocator import equal_share


@given(st.lists(st.integers(0, 30), min_size=1, max_size=9), st.integers(0, 100))
def test_the_equal_share_is_the_last_level_that_every_unsatisfied_ue_can_have(demands, prbs):
    level, spare = equal_share(np.array(demands), len(demands), prbs)
    expected = max(each for each in range(101) if np.minimum(demands, each).sum() <= prbs)
    assert np.minimum(demands, level).tolist() == np.minimum(demands, expected).tolist()
    assert spare == prbs - np.minimum(demands, expected).sum()
