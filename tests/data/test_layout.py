import pandas as pd
import pytest
from reading_tools import counts, values

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data.reading import read_batches, read_table

HEADER = "city,size,price\n"
ROWS = "Oslo,1,10.5\nRome,2,20\nOslo,4,30\nRome,8,40\n"
CLEAN = HEADER + ROWS


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), {}),
        (CLEAN.replace(",", "|").replace("\n", "\r"), {}),
        ("\ufeff" + CLEAN.rstrip(), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (HEADER + ROWS.replace("\n", ",\n"), {}),
        (CLEAN.replace(",10.5", ', "10.5"'), {}),
        ("sep=;\n" + CLEAN.replace(",", ";"), {"title_rows": 1}),
        ("Sales, by city\n\n" + CLEAN, {"title_rows": 2}),
        ("Sales,,\n,,\n" + CLEAN, {"title_rows": 2}),
        ("Exported,2026-01-01,09:00\n\n" + CLEAN, {"title_rows": 2}),
        ("Place,Figures,Figures\n" + CLEAN, {"title_rows": 1}),
        (HEADER + ",m2,EUR\n" + ROWS, {"units_row": 1}),
        (CLEAN.replace("Rome,2", "\n,,\n  \nRome,2") + "\n", {"empty_rows": 4}),
        (CLEAN.replace("Oslo,4", HEADER + "Oslo,4"), {"repeated_header": 1}),
        (CLEAN + "Total,15,100.5\n", {"footer_rows": 1}),
        (CLEAN + "Prepared by Ann\n", {"footer_rows": 1}),
        (CLEAN + "Prepared by the finance team,,\n", {"footer_rows": 1}),
        (CLEAN + ",15,100.5\n", {"footer_rows": 1}),
        (CLEAN + "TOTAL,15,100.5\n\nSource: the tax office\n", {"footer_rows": 2, "empty_rows": 1}),
        (CLEAN + "Summe,15,100.5\nAverage,3.75,25.13\n", {"footer_rows": 2}),
        (CLEAN + "All,15,100.5\n", {"footer_rows": 1}),
        (CLEAN + "Total,,100.5\n", {"footer_rows": 1}),
        (CLEAN + "Total,15\n", {"footer_rows": 1}),
        (CLEAN + "Total,3.1,100.5\n", {"footer_rows": 1}),
        (CLEAN + "Figures for the last year are provisional.,,\n", {"footer_rows": 1}),
        (
            CLEAN.replace("Oslo,4", "Subtotal,3,30.5\nOslo,4") + "Subtotal,12,70\nTotal,15,100.5\n",
            {"subtotal_rows": 1, "footer_rows": 2},
        ),
        (CLEAN.replace("Rome,2", "Oslo Total,1,10.5\nRome,2"), {"subtotal_rows": 1}),
        (CLEAN + "\ufeff" + HEADER, {"repeated_header": 1}),
        (CLEAN + '\ufeff"' + HEADER.replace(",", '",', 1), {"repeated_header": 1}),
        (CLEAN + "\x1a", {"empty_rows": 1}),
        (HEADER + ",(m),(g)\n" + ROWS, {"units_row": 1}),
        ("# sales, by city, in full\n" + CLEAN, {"title_rows": 1}),
        (HEADER + "name,(m2),(EUR)\n" + ROWS, {"units_row": 1}),
        (HEADER + ",Response,Response\n" + ROWS, {"second_header": 1}),
        (
            HEADER + "A,B,C\n" + ",".join(['"{""ImportId"":1}"'] * 3) + "\n" + ROWS,
            {"second_header": 2},
        ),
        ("```csv\n" + CLEAN + "```\n", {"title_rows": 1, "footer_rows": 1}),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_table(read, tmp_path, text, found):
    clean, table = read(CLEAN), read(text)
    pd.testing.assert_frame_equal(table.frame, clean.frame)
    assert counts(table) == found
    assert table.fingerprint == clean.fingerprint
    batches = read_batches(tmp_path / "table.csv", schema=clean.schema, rows=3)
    pd.testing.assert_frame_equal(
        pd.concat([b.frame for b in batches], ignore_index=True), clean.frame
    )


@pytest.mark.parametrize("last", ["Total,3,7", "Average,3,7", ",3,7", "Paris,,", "New York,,"])
def test_a_last_row_of_data_is_kept(read, last):
    assert len(read(CLEAN + ROWS + last).frame) == 9


@pytest.mark.parametrize(
    "last",
    [
        *(f"{label},16,90" for label in ("Total", "Sum", "All", "Average", "Gesamt", "Subtotal")),
        *("Total,,", "Total,15,7", "Total Wine,8,40", ",16,90", "Printed circuit board,,"),
        *("Democratic Republic of the Congo,,", "End of Days,,"),
    ],
)
def test_a_row_is_a_total_only_if_it_adds_up(read, tmp_path, last):
    assert len(read(CLEAN + last)) == 5
    assert sum(map(len, read_batches(tmp_path / "table.csv", rows=2))) == 5


@pytest.mark.parametrize(
    "text",
    [
        "a;x\nA;1.200,50\nB;2.300,25\nC;10\nSumme;3.510,75\n",
        "a,x\nA,1200 kg\nB,2300 kg\nC,10 kg\nTotal,3510 kg\n",
        "a,x\nA,33.3%\nB,33.3%\nC,33.35%\nTotal,100%\n",
        "t,x,y\nTime,Volt,Ampere\n1,2,3\n2,3,4\n3,5,8\n",
    ],
)
def test_totals_and_units_are_found_however_they_are_written(read, text):
    assert len(read(text)) == 3


def test_a_total_that_does_not_add_up_is_pointed_out(read):
    assert counts(read(CLEAN + "Total,16,90")) == {"possible_total": 1}
    assert counts(read("grade,x\nAverage,3\nPoor,1\nGood,5\nAverage,3\n")) == {}


@pytest.mark.parametrize(
    "text",
    [
        "firm,land\nBP,UK\nEni,Italy\nTotal,France\n",
        "firm,land\nBP,UK\nEni,Italy\nTotal,\n",
        "firm,x,y\nBP,1,3\nEni,2,3\nTotal,3,3\n",
        "name,x,y,z\nA,1,2,3\nB,3,4,5\n* C,5,,\n",
        "firm,land,x\nBP,UK,1\nEni,Italy,2\nTotal,France,3\n",
        "film,year\nGhost,1990\nTotal Recall,1990\nAlien,1979\n",
        "text,x\nit came a day late,1\nall is as it should be,2\nNote: it broke at once,\n",
        "0,1\n1,1\n0,1\n1,0\n",
        "A,B\nB,B\nA,B\nA,A\n",
        *(
            f"town,x,y\n{first}\nLeek,1,2\nRye,3,4\n"
            for first in ("Ashby,**,**", "Ashby,(D),(D)", "Ashby,tbd,closed", ",**,**", ",tbd,tbd")
        ),
        *(
            f"town,x,y\n{first}\nLeek,1,2\nRye,3,4\n"
            for first in ("Ashby,(D),(S)", "Ashby,[c],[x]", "Ashby,S,M", "Ashby,(shut),(sold)")
        ),
        "town,x,,z\nAshby,**,*,x\nLeek,1,2,3\nRye,3,4,5\n",
        "id,x,y\n,Maybe,Maybe\n1,Yes,No\n2,No,No\n",
    ],
)
def test_no_guess_loses_a_row_that_may_be_data(read, text):
    assert len(read(text)) == 3


def test_a_second_header_line_adds_no_level(read):
    table = read("id,x,y\n,Response,Response\n1,Yes,No\n2,No,Yes\n")
    assert (table.schema.types["x"], counts(table)) == ("boolean", {"second_header": 1})


def test_names_that_differ_only_in_case_are_two_columns(read):
    trained = read("Skew.Maxis,Skew.maxis\n1,20\n2,30\n")
    later = read("Skew.maxis,Skew.Maxis\n20,1\n", trained.schema)
    assert (values(later, "Skew.Maxis"), values(later, "Skew.maxis")) == ([1], [20])
    assert list(read("SKEW.MAXIS,z\n1,2\n", trained.schema).frame) == ["SKEW.MAXIS", "z"]
    with pytest.raises(InputError, match="fits 'Skew.Maxis', 'Skew.maxis'"):
        trained.find("skew.maxis", "--target")


def test_each_guess_can_be_overridden(read):
    total = CLEAN + "Total,15,100.5\n"
    assert len(read(total, footer_rows=0)) == 5
    assert len(read(total + "checked\n", footer_rows=2)) == 4
    assert list(read("a,b,c\n" + CLEAN, header_row=2).frame) == ["city", "size", "price"]
    assert list(read(CLEAN.replace(",", "~"), separator="~").frame) == ["city", "size", "price"]
    assert values(read(ROWS, header_row=0), "column_2") == [1, 2, 4, 8]


def test_numbers_can_be_names(read):
    assert list(read("land,2019,2020\nChad,5,6\nPeru,7,8\n").frame) == ["land", "2019", "2020"]
    assert list(read("0,1,2\n5,6,1\n7,8,1\n").frame) == ["0", "1", "2"]


def test_row_names_without_a_heading_get_one(read):
    assert list(read(",x\n0,5\n1,6\n").frame) == ["unnamed_1", "x"]
    assert values(read('"x"\t"y"\n"1"\t5\t6\n"2"\t7\t8\n')) == [5, 7]


def test_one_column_keeps_its_gaps_and_its_decimal_commas(read):
    assert values(read("x\n1,5\n\n2,25\n\n")) == [1.5, None, 2.25]
    assert values(read("x\nred\nblue, dark\nred\n")) == ["red", "blue, dark", "red"]


def test_quoted_line_breaks_and_separators_stay_in_their_cell(read):
    assert values(read('n,x\n1,"a,b\nc ""d"""\n2,5" nail\n')) == ['a,b\nc "d"', '5" nail']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROWS, "looks like data.*--header-row 0"),
        (CLEAN + "Oslo,1,234,5\n", "Line 6 .* has 4 cells, but the header has 3"),
        (CLEAN + "Oslo,1\n" + ROWS, "Line 6 .* has 2 cells"),
        ("x,y\n7,5,a\n8,25,b\n9,5,a\n", "Line 2 .* has 3 cells, but the header has 2"),
        ("low,high\n1,20\n2,30\n3,40\nhigh,low\n50,4\n60,5\n", "header in another order"),
        (CLEAN + "Oslo,1", "Line 6 .* has 2 cells"),
        (CLEAN + 'Oslo,1,"5\n' + ROWS, "Line 6 .* quote"),
        (CLEAN.encode("utf-16-le"), "--encoding utf-16-le"),
        (CLEAN.replace("Oslo", "Ťok").encode("cp1250"), "--encoding cp1250"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-le"])
def test_a_named_encoding(read, encoding):
    table = read(CLEAN.replace("Oslo", "Łódź").encode(encoding), encoding=encoding)
    assert (values(table, "city")[0], counts(table)) == ("Łódź", {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["café", "é", "€§°±", "ÅÄÖ’s", "a–b", "charset=cp1252 ü"])
def test_the_encoding_of_a_short_file_is_found(read, encoding, word):
    for name, text in {"a.csv": f"x,y\n{word},1\n", "a.txt": f'{{"x": "{word}"}}'}.items():
        table = read(text.encode(encoding), name=name)
        assert values(table) == [word]
        assert ("assumed_encoding" in counts(table)) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_one_late_accent_decides_the_encoding_wherever_a_block_ends(read, monkeypatch, encoding):
    monkeypatch.setattr("outfold.data.sources.text._BLOCK_BYTES", 16)
    word = "é" if encoding == "cp1252" else "😀é"
    for pad in range(1, 17):
        text = "x,y\n" + f"{'a' * pad},1\n" + "b,2\n" * 50 + f"{word},3"
        assert values(read(text.encode(encoding)))[-1] == word


def test_no_row_is_lost_or_repeated_when_a_long_file_turns_irregular(tmp_path, monkeypatch):
    monkeypatch.setattr("outfold.data.sources.delimited._BLOCK_BYTES", 4096)
    lines = [f'{at},"a\nb"\n' + "\n" * (at % 500 == 0) for at in range(5000)]
    path = tmp_path / "long.csv"
    path.write_text("A title\n\nx,y\n" + "".join(lines) + "(5000 rows)\n")
    batches = list(read_batches(path, ReadSettings(), rows=700))
    assert [value for batch in batches for value in values(batch)] == list(range(5000))
    assert max(map(len, batches)) == 700


@pytest.mark.parametrize("blank_line", ["\n", "  \n"], ids=["by Arrow", "by Python"])
def test_aligned_rows_keep_their_places_though_every_cell_is_empty(tmp_path, blank_line):
    body = ROWS.replace("Rome,2", f",,\n{blank_line},,\nRome,2")
    path = tmp_path / "table.csv"
    path.write_text(f"{HEADER},,\n{body},,\nTotal,15,100.5\n,,\n")
    for tables in ([read_table(path, aligned=True)], read_batches(path, rows=2, aligned=True)):
        empty = pd.concat([table.frame for table in tables]).isna().all(axis=1)
        assert empty.tolist() == [True, False, True, True, False, False, False]
