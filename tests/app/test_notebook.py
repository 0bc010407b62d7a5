"""The example notebook runs in a real kernel, and its prose is true of what it shows."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "rare_class.ipynb"
CLAIMS = """
assert first["importance"][0]["columns"] == ["injSeverity"]
assert "rare_class" in [each.code for each in result.warnings]
died = later.dead == "dead"
assert (predicted.prediction[died] == "dead").mean() > 0.6
assert predicted.prediction_set[died].str.contains("dead").mean() > 0.8
assert checked["drift"]["verdict"] in ("none", "harmless")
"""


def test_the_notebook_runs(served, tmp_path):
    notebook = nbformat.read(NOTEBOOK, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    # No progress lines or library noise are left above the results.
    assert [output.text for output in outputs if output.output_type == "stream"] == []
    pages = [output.data.get("text/html", "") for output in outputs]
    assert sum(page.startswith("<iframe") for page in pages) == 3
