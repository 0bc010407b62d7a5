"""Looking ahead in a source that can be read only once, such as a pipe, in bounded memory."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import IO

import pyarrow as pa

from outfold.data.sources.batch import Batch


class Lookahead:
    """The batches of a source, in order."""

    def __init__(self, batches: Iterator[Batch], stack: ExitStack) -> None:
        self._batches, self._stack = batches, stack
        self._peeked: deque[Batch] = deque()

    def take(self) -> Batch | None:
        return self._peeked.popleft() if self._peeked else next(self._batches, None)

    def at_end(self) -> bool:
        if not self._peeked and (batch := self.take()) is not None:
            self._peeked.append(batch)
        return not self._peeked

    def survey(self, visit: Callable[[Batch], None]) -> None:
        """Visit the remaining batches now. They wait for their turn in a file that has no name."""
        if self.at_end():
            return
        file = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shells = []
        for batch in chain([self._peeked.popleft()], self._batches):
            table = pa.table(batch.cells)
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
            shells.append(replace(batch, cells={}))
            visit(batch)
        file.seek(0)
        self._batches = (_filled(shell, file) for shell in shells)


def _filled(shell: Batch, file: IO[bytes]) -> Batch:
    table = pa.ipc.open_stream(file).read_all()
    return replace(shell, cells=dict(zip(table.column_names, table.columns, strict=True)))
