import operator
import threading
import time

import pytest

from bandwise.core import executor
from bandwise.core.errors import InputError
from bandwise.core.executor import take_turns, using_jobs
from bandwise.core.workers import computed, in_batches, in_threads, result_of, side_by_side, stage


@pytest.mark.parametrize("jobs", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 7, 100])
def test_batches_answer_for_every_item_in_order(jobs, count):
    with using_jobs(jobs):
        assert in_batches(lambda batch: [2 * x for x in batch], range(count), most=6) == list(range(0, 2 * count, 2))


def test_an_error_in_a_thread_reaches_the_caller():
    with using_jobs(3), pytest.raises(ZeroDivisionError):
        in_threads(lambda x: 1 / x, [3, 2, 1, 0, 1])


def test_an_error_is_raised_while_other_work_is_still_under_way():
    raised, ended = threading.Event(), []

    def work(fails):
        if fails:
            raise InputError("a typo")
        ended.append(raised.wait(5))

    with using_jobs(2), pytest.raises(InputError, match="typo"):
        side_by_side(lambda fails: computed(work, fails), [False, True])
    raised.set()
    assert False not in ended


def test_a_stage_that_several_need_runs_once_and_before_them():
    calls = []

    def slow(x):
        time.sleep(0.02)
        calls.append(x)
        return x + 1

    with using_jobs(4):
        sums = side_by_side(lambda x: result_of(stage(operator.add, stage(slow, 1), x)), range(4))
    assert (sums, calls) == ([2, 3, 4, 5], [1])
    assert result_of(stage(slow, 1)) == 2
    assert calls == [1, 1], "nothing is kept from one study to the next"


def test_an_error_in_a_stage_reaches_those_that_need_it():
    with pytest.raises(ZeroDivisionError):
        result_of(stage(abs, stage(operator.truediv, 1, 0)))


def test_a_task_may_ask_for_a_stage_even_on_one_core():
    with using_jobs(1):
        assert computed(lambda: result_of(stage(abs, stage(operator.neg, 3)))) == 3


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


def test_fits_that_wait_for_a_stage_leave_every_core_to_it():
    both = threading.Barrier(2)

    def total():
        return sum(in_threads(lambda _: both.wait(60), range(2)))

    with using_jobs(2):
        assert side_by_side(lambda _: result_of(stage(total)), range(6)) == [1] * 6


def test_three_long_loops_share_two_cores_by_turns(monkeypatch):
    """None ends until all have begun, and each also has helpers that take turns."""
    monkeypatch.setattr(executor, "_TURN_S", 0)
    begun, working, crowds = set(), set(), []

    def piece(_):
        working.add(threading.get_ident())
        crowds.append(len(working))
        time.sleep(0.001)
        working.remove(threading.get_ident())
        take_turns()

    def loop(name):
        begun.add(name)
        for number in range(500):
            in_threads(piece, range(3))
            if number > 20 and len(begun) == 3:
                return True
        return False

    with using_jobs(2):
        assert side_by_side(lambda name: computed(loop, name), "abc") == [True] * 3
    assert max(crowds) == 2
