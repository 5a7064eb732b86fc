import time

import pytest

from bandwise.core.cores import using_jobs
from bandwise.core.errors import InputError
from bandwise.core.memo import shared
from bandwise.core.workers import in_batches, in_threads


@pytest.mark.parametrize("jobs", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 7, 100])
def test_batches_answer_for_every_item_in_order(jobs, count):
    with using_jobs(jobs):
        assert in_batches(lambda batch: [2 * x for x in batch], range(count), most=6) == list(range(0, 2 * count, 2))


def test_an_error_in_a_thread_reaches_the_caller():
    with using_jobs(3), pytest.raises(ZeroDivisionError):
        in_threads(lambda x: 1 / x, [3, 2, 1, 0, 1])


def test_threads_that_want_the_same_result_compute_it_once():
    calls = []

    @shared(2)
    def slow(x):
        calls.append(x)
        time.sleep(0.02)
        return x + 1

    with using_jobs(4):
        assert in_threads(slow, [1, 1, 1, 1]) == [2] * 4
    assert calls == [1]


def test_zero_jobs_is_refused():
    with pytest.raises(InputError, match="--jobs"), using_jobs(0):
        pass
