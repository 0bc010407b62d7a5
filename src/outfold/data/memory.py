"""The memory that holds a long table's cells, and then its numbers."""

import pyarrow as pa

# Arrow's default allocator asks for huge pages. On a virtual machine that has given its free
# memory back to the host, touching those takes as long as reading a CSV file into them.
POOL = (
    pa.jemalloc_memory_pool()
    if "jemalloc" in pa.supported_memory_backends()
    else pa.default_memory_pool()
)


def release_unused() -> None:
    POOL.release_unused()
    pa.default_memory_pool().release_unused()
