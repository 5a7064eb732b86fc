import threading
import time

import pytest

from bandwise.core.cores import take_turns, using_jobs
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


@pytest.mark.parametrize("jobs", [2, 3])
def test_nested_work_never_uses_more_cores_than_asked(jobs):
    working, crowds = set(), []

    def leaf(_):
        working.add(threading.get_ident())
        crowds.append(len(working))
        time.sleep(0.002)
        working.remove(threading.get_ident())

    with using_jobs(jobs):
        in_threads(lambda _: in_threads(leaf, range(5)), range(5))
    assert len(crowds) == 25
    assert max(crowds) <= jobs


def test_three_loops_that_take_turns_on_two_cores_all_begin_before_any_ends():
    begun = set()

    def loop(number):
        begun.add(number)
        for _ in range(5000):
            if len(begun) == 3:
                return True
            time.sleep(0.001)
            take_turns()
        return False

    with using_jobs(2):
        assert in_threads(loop, range(3)) == [True] * 3


def test_threads_that_wait_for_a_shared_result_leave_their_cores_to_its_own_threads():
    @shared(1)
    def total():
        return sum(in_threads(lambda x: time.sleep(0.01) or x, range(4)))

    with using_jobs(2):
        assert in_threads(lambda _: total(), range(6)) == [6] * 6
