"""Type a source's batches in order, resolving ambiguous cells by the evidence of the whole file."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from outfold.core import cores
from outfold.core.settings.data import ColumnType
from outfold.data.columns.base import Evidence, ParseOptions, Resolution, TypedColumn
from outfold.data.columns.convert import convert
from outfold.data.columns.decimal_marks import with_table_mark
from outfold.data.columns.resolution import find_ambiguity, is_blank, resolve_columns
from outfold.data.memory import release_unused
from outfold.data.notes import Note
from outfold.data.sources.batch import Batch, Request

# Tables of more cells than this are typed on several threads, and are never copied.
LARGE_CELLS = 2_000_000
# The work on a shorter column is mostly Python's, for which threads only queue.
_LONG = 20_000


class Lookahead:
    """Looks ahead, in bounded memory, in a source that may be read only once, such as a pipe."""

    def __init__(self, batches: Iterator[Batch], stack: ExitStack) -> None:
        self._batches, self._stack = batches, stack
        self._peeked: list[Batch] = []

    def take(self) -> Batch | None:
        return self._peeked.pop() if self._peeked else next(self._batches, None)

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
        for batch in chain([self._peeked.pop()], self._batches):
            table = pa.table(batch.cells)
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
            shells.append(replace(batch, cells={}))
            visit(batch)
        file.seek(0)
        tables = (pa.ipc.open_stream(file).read_all() for _ in shells)
        cells = (dict(zip(each.column_names, each.columns, strict=True)) for each in tables)
        self._batches = (replace(shell, cells=next(cells)) for shell in shells)


class BatchConverter:
    """Converts the batches of one source, in order.

    While the rows so far leave no doubt and give no cause to refuse, a batch is passed on at once.
    Otherwise the rest of the file is read first. So a clean file is read only once.
    """

    def __init__(self, source: Lookahead, options: ParseOptions, request: Request) -> None:
        self._source, self.options, self._streaming = source, options, bool(request.rows)
        self._stored = request.known
        # In a stream, a guess made on one batch holds for the rest.
        self._formats = dict(request.known)
        self._evidence: dict[str, Evidence] = defaultdict(Evidence)
        self._resolutions: dict[str, Resolution] = defaultdict(Resolution)
        # The columns whose evidence is that of the whole file.
        self._surveyed: set[str] = set()
        # The types that the user named.
        self.wanted: dict[str, ColumnType] = {}
        self.rows = 0

    def typed(self, batch: Batch, keys: list[str], frees: bool) -> dict[str, TypedColumn]:
        """With `frees`, a table that is read whole lets go of each column's cells once typed."""
        rows, self.options = len(batch), replace(self.options, separator=batch.separator)
        guessed = [key for key in keys if key not in self._formats]
        if guessed:
            self.options = with_table_mark(self.options, batch.cells.values())
        columns = self._converted(batch, keys, frees and not self._streaming)
        for key in guessed:
            self._keep_guess(columns[key])
        if self._formats:
            self._resolve(batch, columns)
        self.rows += rows
        return columns

    def _converted(
        self, batch: Batch, keys: list[str], frees: bool = False
    ) -> dict[str, TypedColumn]:
        cells = batch.cells
        long = len(batch) * len(cells) > LARGE_CELLS and len(batch) >= _LONG

        def one(key: str) -> TypedColumn:
            known, settled = self._formats.get(key), self._resolutions[key].spelling
            own = replace(self.options, known=known, kind=self.wanted.get(key), settled=settled)
            result = convert(key, cells.pop(key) if frees else cells[key], own)
            if long and frees:
                release_unused()
            return result

        with ThreadPoolExecutor(min(cores.usable(), 4)) as pool:
            return dict(zip(keys, (pool.map if long else map)(one, keys), strict=True))

    def _keep_guess(self, column: TypedColumn) -> None:
        key = column.name
        if self._streaming and column.fault and not self._source.at_end():
            # Later rows may settle what these could not.
            self._formats[key] = replace(column.format, decimal=None, date_order=None)
            return
        column.fault = column.fault or find_ambiguity(column.evidence, column.format)
        if self._streaming and not column.fault and column.evidence.count("valued"):
            self._formats[key] = column.format
            # The guess has allowed for these cells already.
            del column.evidence.counts["unreadable", ""]

    def _resolve(self, batch: Batch, columns: dict[str, TypedColumn]) -> None:
        """Check the columns against the evidence, and convert again those that it settles."""
        known = [key for key in columns if key in self._formats]
        columns |= self._converted(batch, [key for key in known if columns[key].fault])
        fresh = [key for key in columns if key not in self._surveyed]
        for key in fresh:
            self._evidence[key].add(columns[key].evidence, self.rows)
        self._resolutions |= resolve_columns(self._evidence, self._formats)
        if any(self._resolutions[key] != Resolution() for key in fresh):
            self._survey(self.rows + len(batch))
            settled = [key for key in fresh if self._resolutions[key].spelling]
            for key in set(settled) - self._stored.keys():
                form, spelling = self._formats[key], self._resolutions[key].spelling
                if form.type == "datetime":
                    self._formats[key] = replace(form, date_order=form.date_order or spelling)
                else:
                    self._formats[key] = replace(form, decimal=form.decimal or spelling)
            columns |= self._converted(batch, settled)
        for key in known:
            column, evidence = columns[key], self._evidence[key]
            if fault := self._resolutions[key].fault:
                column.fault = fault
            elif is_blank(evidence) and self._source.at_end():
                column.notes.append(Note("all_missing", evidence.count("rows"), key))

    def _survey(self, rows: int) -> None:
        keys = [key for key in self._formats if key not in self._surveyed]

        def visit(batch: Batch) -> None:
            nonlocal rows
            present = [key for key in keys if key in batch.cells]
            for key, column in self._converted(batch, present).items():
                self._evidence[key].add(column.evidence, rows)
            rows += len(batch)

        self._source.survey(visit)
        self._surveyed.update(keys)
        self._resolutions |= resolve_columns(self._evidence, self._formats)
