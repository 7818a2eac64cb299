import threading
import time
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdr_sense.errors import InputError
from sdr_sense.radios.recordings.read_ahead import ReadAhead


def reader(works, ending=EOFError):
    waiting = list(works)

    def read():
        if not waiting:
            raise ending("the end")
        return waiting.pop(0)

    return closing(ReadAhead(read))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0, 0.001]), max_size=12), st.sampled_from([EOFError, InputError, OSError]))
def test_every_batch_before_the_end_or_a_fault_is_done_once_and_given_in_order(delays_s, ending):
    done = []

    def work(number):
        time.sleep(delays_s[number])
        done.append(number)
        return number

    numbers = list(range(len(delays_s)))
    with reader([lambda number=number: work(number) for number in numbers], ending) as ahead:
        assert [ahead.next_result() for _ in numbers] == numbers
        with pytest.raises(ending):
            ahead.next_result()
    assert sorted(done) == numbers


def test_the_caller_does_a_later_batch_instead_of_waiting():
    later_is_done = threading.Event()
    with reader([lambda: later_is_done.wait(30), later_is_done.set]) as ahead:
        assert ahead.next_result() is True
