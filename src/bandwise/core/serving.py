"""The program of a companion process: it does each task on its input, and writes the result to its output."""

import functools
import os
import pickle
import sys
from typing import IO

from bandwise.core.executor import using_jobs
from bandwise.core.tuning import tune_process


def _answer(task: bytes, results: IO[bytes]) -> None:
    try:
        results.write(pickle.dumps(pickle.loads(task)()))
        results.flush()
    except BaseException:
        os._exit(1)


def main() -> None:
    """This thread only reads, so it sees at once that the parent has gone."""
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    tune_process()
    with using_jobs(1) as executor:
        try:
            while True:
                executor.submit(functools.partial(_answer, pickle.load(sys.stdin.buffer), results))
        finally:
            os._exit(0)


if __name__ == "__main__":
    main()
