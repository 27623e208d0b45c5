import threading

import cv2
import pytest

from gazeline.inference.streaming import in_batches, work_ahead


def breaking(count):
    yield from range(count)
    raise OSError("cut short")


def test_results_keep_their_order_when_a_later_item_is_done_first():
    third_started = threading.Event()

    def work(item):
        if item == 0:
            assert third_started.wait(60)
        if item == 2:
            third_started.set()
        return -item

    assert list(work_ahead(work, range(5), 2, threads=2)) == [(x, -x) for x in range(5)]


@pytest.mark.parametrize("threads", [1, 3])
def test_an_error_of_the_work_comes_after_the_earlier_results(threads):
    results = []
    with pytest.raises(ZeroDivisionError):
        results.extend(work_ahead(lambda x: 6 // x, [3, 2, 0, 1], 3, threads))
    assert results == [(3, 2), (2, 3)]


@pytest.mark.parametrize(("count", "expected"), [(0, []), (2, [[0, 1]]), (3, [[0, 1], [2]])])
def test_batches_lose_nothing_however_the_stream_ends(count, expected):
    assert list(in_batches(range(count), 2)) == expected
    batches = []
    with pytest.raises(OSError, match="cut short"):
        batches.extend(in_batches(breaking(count), 2))
    assert batches == expected


def test_opencv_gets_its_threads_back(request):
    threads = cv2.getNumThreads()
    request.addfinalizer(lambda: cv2.setNumThreads(threads))
    cv2.setNumThreads(3)
    before = cv2.getNumThreads()
    with pytest.raises(OSError, match="cut short"):
        list(work_ahead(abs, breaking(2), 1, 1))
    assert cv2.getNumThreads() == before
