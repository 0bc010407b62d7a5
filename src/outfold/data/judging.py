"""Types a table's batches, and judges each column by the evidence of the whole file."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa

from outfold.core.settings.reading import ColumnType
from outfold.data.columns.convert import convert
from outfold.data.columns.evidence import Evidence, Verdict
from outfold.data.columns.outcome import Converted, Style
from outfold.data.columns.style import with_table_mark
from outfold.data.columns.verdicts import doubt, is_blank, judge
from outfold.data.notes import Note
from outfold.data.schema import ColumnFormat
from outfold.data.sources.batch import Batch
from outfold.data.spooling import Lookahead

# Tables of more cells than this are typed on several threads, and are never copied.
LARGE = 2_000_000
# The work on a shorter column is mostly Python's, for which threads only queue.
_LONG = 20_000


class BatchConverter:
    """Converts the batches of one source, in order.

    While the rows so far leave no doubt and give no cause to refuse, a batch is passed on at once.
    Otherwise the rest of the file is read first. So a clean file is read only once.
    """

    def __init__(
        self, source: Lookahead, style: Style, known: Mapping[str, ColumnFormat], streaming: bool
    ) -> None:
        self._source, self._style, self._streaming = source, style, streaming
        self._stored = frozenset(known)
        # In a stream, a guess made on one batch holds for the rest.
        self._formats = dict(known)
        self._evidence: dict[str, Evidence] = defaultdict(Evidence)
        self._verdicts: dict[str, Verdict] = {}
        # The columns whose evidence is that of the whole file.
        self._surveyed: set[str] = set()
        self.rows = 0

    def typed(
        self, batch: Batch, keys: list[str], wanted: Mapping[str, ColumnType], frees: bool
    ) -> dict[str, Converted]:
        """With `frees`, each column's cells are let go as soon as it is typed."""
        rows, style = len(batch), replace(self._style, separator=batch.separator or "")
        guessed = [key for key in keys if key not in self._formats]
        if guessed:
            style = with_table_mark(style, batch.cells.values())
        columns = self._converted(batch, keys, style, wanted, frees)
        for key in guessed:
            columns[key] = self._after_guess(key, columns[key])
        if self._formats:
            columns = self._judged(batch, columns, style)
        self.rows += rows
        return columns

    def _converted(
        self,
        batch: Batch,
        keys: Collection[str],
        style: Style,
        wanted: Mapping[str, ColumnType],
        frees: bool = False,
    ) -> dict[str, Converted]:
        cells = batch.cells
        long = len(batch) * len(cells) > LARGE and len(batch) >= _LONG

        def one(key: str) -> Converted:
            settled = self._verdicts.get(key, Verdict()).spelling
            own = replace(style, settled=settled) if settled else style
            column = cells.pop(key) if frees else cells[key]
            result = convert(key, column, own, self._formats.get(key), wanted.get(key))
            del column
            if long and frees:
                pa.default_memory_pool().release_unused()
            return result

        with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
            return dict(zip(keys, (pool.map if long else map)(one, keys), strict=True))

    def _after_guess(self, key: str, column: Converted) -> Converted:
        fault = column.fault or doubt(column.evidence, column.format)
        if self._streaming and column.fault and not self._source.at_end():
            # Later rows may settle what these could not.
            self._formats[key] = replace(column.format, decimal=None, date_order=None)
            return column
        if self._streaming and not fault and column.evidence.count("valued"):
            self._formats[key] = column.format
            # The guess has allowed for these cells already.
            del column.evidence.counts["unreadable", ""]
        return replace(column, fault=fault)

    def _judged(
        self, batch: Batch, columns: dict[str, Converted], style: Style
    ) -> dict[str, Converted]:
        known = [key for key in columns if key in self._formats]
        columns |= self._converted(batch, [key for key in known if columns[key].fault], style, {})
        fresh = [key for key in columns if key not in self._surveyed]
        for key in fresh:
            self._evidence[key].add(columns[key].evidence, self.rows)
        self._verdicts = judge(self._evidence, self._formats)
        if any(self._verdicts.get(key, Verdict()) != Verdict() for key in fresh):
            self._survey(style, self.rows + len(batch))
            settled = [key for key in fresh if self._verdicts.get(key, Verdict()).spelling]
            for key in set(settled) - self._stored:
                self._formats[key] = _spelt(self._formats[key], self._verdicts[key].spelling)
            columns |= self._converted(batch, settled, style, {})
        for key in known:
            column, evidence = columns[key], self._evidence[key]
            fault = self._verdicts[key].fault
            if not fault and is_blank(evidence) and self._source.at_end():
                blank = Note("all_missing", evidence.count("rows"), key)
                columns[key] = replace(column, notes=(*column.notes, blank))
            elif fault:
                columns[key] = replace(column, fault=fault)
        return columns

    def _survey(self, style: Style, rows: int) -> None:
        keys = [key for key in self._formats if key not in self._surveyed]

        def visit(batch: Batch) -> None:
            nonlocal rows
            present = [key for key in keys if key in batch.cells]
            for key, column in self._converted(batch, present, style, {}).items():
                self._evidence[key].add(column.evidence, rows)
            rows += len(batch)

        self._source.survey(visit)
        self._surveyed.update(keys)
        self._verdicts = judge(self._evidence, self._formats)


def _spelt(form: ColumnFormat, spelling: str | None) -> ColumnFormat:
    if form.type == "datetime":
        return replace(form, date_order=form.date_order or spelling)
    return replace(form, decimal=form.decimal or spelling)
