import csv
import io
import re

from hypothesis import given
from hypothesis import strategies as st

from bandwise.evaluate.display import Measure
from bandwise.evaluate.statistics import UNKNOWN, Estimate
from bandwise.report.table import Table

texts = st.text("ab =+-@\t\"',;\\&%$#_{}~^<>|[]*", max_size=12)


def table_of(*rows, headings=("Name", "Delay")):
    return Table("name", "Title", headings, rows)


def test_a_formula_is_inert_and_a_negative_number_is_a_number():
    table = table_of(["=1+1", Measure(Estimate(-0.002, -0.003, -0.001), "s")], ["none", Measure(UNKNOWN, "%")])
    assert table.csv().splitlines() == [
        '"Name","Delay","Delay low","Delay high","Delay unit"',
        '"\'=1+1",-0.002,-0.003,-0.001,"s"',
        '"none","","","","share"',
    ]


def test_latex_shows_units_and_intervals_with_its_signs_escaped():
    lines = table_of(["a_b&c%", Measure(Estimate(0.0512, 0.044, 0.0591), "%")]).latex().splitlines()
    assert r"\begin{tabular}{lr}" in lines
    assert r"a\_b\&c\% & 5.12\% (4.40 to 5.91) \\" in lines


@given(texts)
def test_no_text_becomes_a_formula_or_another_cell(text):
    heading, row = csv.reader(io.StringIO(table_of([text], headings=[text]).csv()))
    assert heading == row
    assert row[0] in (text, f"'{text}")
    assert not row[0].lstrip().startswith(tuple("=+-@"))


@given(texts)
def test_no_text_becomes_a_command_or_another_cell_in_latex(text):
    row = table_of([text, "x"]).latex().splitlines()[-3].removesuffix(r" & x \\")
    plain = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[\]*]\}", "", row)
    assert not set(plain) & set("\\&%$#_{}~^<>|[]*")


def test_markdown_keeps_a_bar_and_a_tag_inside_their_cell():
    assert table_of(["a|<b>", "one\ntwo"]).markdown().splitlines()[-1] == r"| a\|\<b\> | one<br>two |"
