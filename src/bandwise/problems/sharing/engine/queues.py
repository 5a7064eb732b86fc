"""Each operator's files in each cell, as a linked list in order of arrival, and whose turn it is."""

from bandwise.compiled.jit import part
from bandwise.core.arrays import Record, Records
from bandwise.problems.sharing.engine.state import LEAST_REMAINING, NONE, OLDEST_FIRST, State


@part
def queue_of(state: State, cell: int, operator: int) -> Record:
    """An operator's queue in a cell."""
    return state.queues[cell * len(state.operators) + operator]


@part
def join(state: State, index: int, cell: int) -> None:
    """Queue a file. One that is handed over keeps its place by age."""
    files, file = state.files, state.files[index]
    queue = queue_of(state, cell, file.operator)
    file.cell, file.before, file.after = cell, queue.last, NONE
    while file.before > index:
        file.before, file.after = files[file.before].before, file.before
    _link(files, queue, file.before, index)
    _link(files, queue, index, file.after)
    queue.length += 1
    scheduler = state.run[0].scheduler
    if queue.served == NONE or scheduler == OLDEST_FIRST:
        queue.served = queue.first
    elif scheduler == LEAST_REMAINING and file.left_bits < files[queue.served].left_bits:
        queue.served = index
    _announce(state.run[0], state.cells[cell], queue, 1)


@part
def leave(state: State, index: int) -> None:
    """Take a file out of its queue."""
    files, file = state.files, state.files[index]
    queue = queue_of(state, file.cell, file.operator)
    _link(files, queue, file.before, file.after)
    queue.length -= 1
    if queue.served == index and state.run[0].scheduler == LEAST_REMAINING:
        queue.served = _least_remaining(files, queue.first)
    elif queue.served == index:
        pass_turn(files, queue)
    _announce(state.run[0], state.cells[file.cell], queue, -1)


@part
def pass_turn(files: Records, queue: Record) -> None:
    """Serve the next file by age, or after the last the first."""
    after = files[queue.served].after
    queue.served = queue.first if after == NONE else after


@part
def _link(files: Records, queue: Record, before: int, after: int) -> None:
    if before == NONE:
        queue.first = after
    else:
        files[before].after = after
    if after == NONE:
        queue.last = before
    else:
        files[after].before = before


@part
def _least_remaining(files: Records, first: int) -> int:
    least = index = first
    while index != NONE:
        if files[index].left_bits < files[least].left_bits:
            least = index
        index = files[index].after
    return least


@part
def _announce(run: Record, cell: Record, queue: Record, added: int) -> None:
    cell.busy = cell.busy & ~(1 << queue.operator) | (queue.length > 0) << queue.operator
    run.waiting_files += added
    cell.changed = cell.undecided = run.news = True
