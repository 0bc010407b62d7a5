import pyarrow as pa
import pytest

from outfold.data.formulas import defused, restored


@pytest.mark.parametrize(
    "text",
    ["+1 (555) 010-2000", "+44 20 7946-0958", "+49(0)30 123", "+1 (555) 010-2000 ext. 4", "-5"],
)
def test_what_cannot_run_is_written_as_given(text):
    assert defused(pa.array([text, "=1"])).to_pylist() == [text, "'=1"]


@pytest.mark.parametrize(
    "text",
    ["+1-555", "+(1+2)*3", "+1 2+cmd|' /C a'!A0", "+1 (2)+HYPERLINK(A1)", "+EXT(1) 2", "=1 (5) 5"],
)
def test_what_may_run_is_defused(text):
    guarded = defused(pa.array([text]))
    assert guarded.to_pylist() == [f"'{text}"] and restored(guarded).to_pylist() == [text]
