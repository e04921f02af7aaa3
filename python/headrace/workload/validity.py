"""How large MLPerf Storage requires a dataset to be."""

import os

from headrace.workload.description import Workload

VALID_STEPS = 500
VALID_MEMORY_MULTIPLE = 5


def host_memory() -> int:
    """All of it, whatever this process may use: the page cache is the host's."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def valid_rows(workload: Workload, *, memory: int, accelerators: int = 1) -> int:
    """The fewest rows that last 500 steps and take five times `memory`, which is that of all the hosts."""
    for_steps = VALID_STEPS * workload.batch_size * accelerators
    for_memory = -(-VALID_MEMORY_MULTIPLE * memory // workload.row_bytes)
    return max(for_steps, for_memory)
