import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bandwise.ran.schedulers import deal_equally


@given(st.lists(st.integers(0, 30), min_size=1, max_size=9), st.integers(0, 100), st.integers(0, 8))
def test_equal_dealing_is_handing_out_blocks_one_at_a_time(wants, blocks, turn):
    turn %= len(wants)
    expected, left = [0] * len(wants), min(blocks, sum(wants))
    entry = turn
    while left:
        if expected[entry] < wants[entry]:
            expected[entry] += 1
            left -= 1
        entry = (entry + 1) % len(wants)
    grants = np.zeros(len(wants), np.int64)
    deal_equally(np.array(wants), grants, 0, len(wants), blocks, turn)
    assert grants.tolist() == expected
