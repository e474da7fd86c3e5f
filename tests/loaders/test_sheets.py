import csv
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnan_lib.datasets.sheet_numbers import parse_columns
from gnan_lib.datasets.sheets import read_graph
from gnan_lib.errors import DataError

NODES = """id,income,score,team,label
007,1234.5,0.25,a,café
NA,52000,-0.5,a,-1
"Roe, J",18750.25,0.125,b,café
Zoë,990,0.75,b,
"""
EDGES = 'source,target\n007,NA\nNA,"Roe, J"\nZoë,007\n'
X = [[1234.5, 0.25, 1, 0], [52000, -0.5, 1, 0], [18750.25, 0.125, 0, 1], [990, 0.75, 0, 1]]


@pytest.fixture
def read(tmp_path):
    def call(nodes=NODES, edges=EDGES, saved_as="utf-8", **options):
        (tmp_path / "nodes.csv").write_bytes(nodes.encode(saved_as))
        (tmp_path / "edges.csv").write_bytes(edges.encode(saved_as))
        return read_graph(tmp_path / "edges.csv", tmp_path / "nodes.csv", "label", **options)

    return call


def resave(text, change=list, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(map(change, csv.reader(io.StringIO(text))))
    return out.getvalue()


def both(change, **options):
    return {"nodes": change(NODES), "edges": change(EDGES), **options}


FORMS = {
    "clean": {},
    "byte-order mark and CRLF": both(resave, saved_as="utf-8-sig"),
    "old Mac": both(lambda text: text.replace("\n", "\r")),
    "Unicode text": both(lambda t: resave(t, delimiter="\t"), saved_as="utf-16", encoding="utf-16"),
    "Windows": {"saved_as": "cp1252", "encoding": "cp1252"},
    "German": both(lambda text: "sep=;\n" + resave(text, delimiter=";").replace(".", ",")),
    "title and empty rows": both(lambda text: f"Export,May\n,,\n{text}\n,,,\n"),
    "empty columns": both(lambda text: resave(text, lambda row: ["", *row, "", ""])),
    "spaces": both(lambda text: resave(text, lambda row: [f" {cell}\xa0" for cell in row])),
    "formatted": {"nodes": NODES.replace("1234.5", '"$1,234.50"').replace("-0.5", "(50%)")},
    "header case": {"nodes": NODES.replace("label", "Label"), "edges": EDGES.replace("so", "So")},
    "no edge header": {"edges": EDGES.split("\n", 1)[1]},
    "other edge header": {"edges": EDGES.replace("source,target", "caller,callee")},
    "weights first": {"edges": resave(EDGES, lambda row: ["1", *row])},
    "repeats and loops": {"edges": EDGES + "source,target\nNA,007\nNA,NA\n"},
    "decomposed accents": {"edges": unicodedata.normalize("NFD", EDGES)},
    "id last": {"nodes": resave(NODES, lambda row: [*row[1:], row[0]]), "id": "id"},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_graph(read, form):
    graph = read(**FORMS[form])
    assert graph.ids == ["007", "NA", "Roe, J", "Zoë"]
    assert (graph.classes, graph.y.tolist()) == (["café", "-1"], [0, 1, 0, -1])
    assert graph.x.tolist() == X
    assert graph.edge_index.T.tolist() == [[0, 1], [0, 3], [1, 0], [1, 2], [2, 1], [3, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": EDGES + "\n7,NA\n"}, r"edges.csv, row 6: '7' is not among the ids"),
        ({"edges": "007,nobody\n"}, r"edges.csv, row 1: 'nobody' is not"),
        ({"edges": EDGES + "NA\n"}, "edges.csv, row 5: an edge needs two ids"),
        ({"edges": "source,target\n"}, "edges.csv has no edges"),
        ({"edges": "007 NA\n"}, "edges.csv needs two columns"),
        ({"nodes": NODES + "NA,1,1,a,\n"}, "nodes.csv, row 6: the id 'NA' repeats row 3"),
        ({"nodes": NODES + ",1,1,a,\n"}, "row 6: the id is blank"),
        ({"nodes": NODES + "Total,1,1,,\n"}, "row 6 looks like a row of totals"),
        ({"nodes": NODES.replace("1234.5", "1234,5")}, "row 2 has more cells"),
        ({"nodes": NODES.replace("team", "score")}, "two columns are named 'score'"),
        ({"nodes": NODES.replace("label", "kind")}, "no header with a column named 'label'"),
        ({"nodes": NODES.replace("team", "split")}, "row 2: the split is 'a'"),
        ({"nodes": ",id,label\n0,1,a\n"}, "Choose the ids with --id"),
        ({"saved_as": "cp1252"}, "nodes.csv is not utf-8 text.*--encoding cp1252"),
        ({"ignore": ["wage"]}, "no column is named 'wage'"),
        *(
            ({"nodes": NODES.replace("52000", cell)}, "nodes.csv, row 3: 'income' is .*finite")
            for cell in ("nan", "-inf", "1e999", "", "#DIV/0!", "52OOO", "1_000")
        ),
    ],
)
def test_a_fault_is_named_with_its_file_and_row(read, options, message):
    with pytest.raises((DataError, ValueError), match=message):
        read(**options)


def test_a_single_class_is_named_with_its_file_and_row(read):
    with pytest.raises(ValueError, match=r"nodes.csv, row 2: this and every other label is 'café'"):
        read(NODES.replace("-1", "café")).split(0)


def test_an_ambiguous_number_is_never_guessed(read):
    files = "id;size;label\na;1.234;x\nb;5;y\n", "a;b\n"
    with pytest.raises(DataError, match=r"row 2: 'size' is '1.234'.*--decimal"):
        read(*files)
    assert [read(*files, decimal=mark).x[0, 0] for mark in ".,"] == [1.234, 1234]


def test_columns_take_the_roles_that_they_are_given(read):
    nodes = (
        "id,name,zip,noise,flag,Split,label\n"
        "a,Al,10,?,TRUE,train,1\nb,Bo,20,1,FALSE,Validation,1.0\n"
        "c,Cy,10,2,true,test,B\nd,Di,10,3,false,,b\n"
    )
    graph = read(nodes, "a,b\n", ignore=["noise"], categorical=["zip"])
    assert graph.features == [("zip", "10"), ("zip", "20"), ("flag", None)]
    assert graph.x.tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0]]
    assert graph.y.tolist() == [0, 0, 1, 2]
    assert [mask.nonzero().item() for mask in graph.split(0).values()] == [0, 1, 2]
    assert "'B' and 'b' count as different classes." in graph.notes
    assert any("'name'" in note and "left out" in note for note in graph.notes)


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5))
def test_numbers_survive_each_way_of_writing_them(values):
    swap = str.maketrans(".,", ",.")
    for form, value_of in {"{!r}": float, "{:,.2f}": lambda value: round(value, 2)}.items():
        cells = [form.format(value) for value in values]
        for mark, written in {".": cells, ",": [cell.translate(swap) for cell in cells]}.items():
            column = parse_columns({"x": written}, str, mark, ";")["x"]
            assert column.tolist() == list(map(value_of, values))
