import csv
import io
import math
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
    "spaces outside quotes": both(lambda text: text.replace('"Roe, J"', ' "Roe, J" ')),
    "a note of two lines": {"edges": EDGES.replace("target", "target,note") + 'NA,007,"a,\nb, c"'},
    "SNAP": {"edges": '# Calls from one to another, May, 2020\n007  NA\n NA\t"Roe, J"\nZoë 007\n'},
    "comments": {"edges": "% a; b\n" + EDGES.replace("Zoë", "# NA,Zoë\nZoë")},
    "commented header": {"edges": "# w" + resave(EDGES, lambda row: ["1", *row])},
    "networkx": {"edges": "007 NA {'w': 1, 'k': 2}\nNA \"Roe, J\" {}\nZoë 007 {}\n"},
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
        ({"edges": "007\nNA\n"}, "edges.csv needs two columns"),
        ({"edges": ",NA\n007,NA\n"}, "row 1: an edge needs two ids"),
        ({"edges": "007,,NA\n007,NA,\n"}, "row 1: an edge needs two ids"),
        ({"edges": EDGES + "#N/A,NA\n"}, "row 5: '#N/A' is not among"),
        ({"edges": "98,99\n007,NA\n"}, "row 1: '98' is not among"),
        ({"edges": '"from" "to"\n"Zoë" 007 NA\n'}, "row 2 has more cells"),
        ({"source": "source"}, "both --source and --target"),
        ({"source": "a", "target": "b"}, "no header with 'a' and 'b'"),
        ({"source": 1, "target": 1}, "the same column"),
        ({"nodes": NODES.split("\n", 1)[1]}, "If it has no header at all, add a first row"),
        ({"nodes": NODES.replace("5,a,", '5,"a,', 1).replace("5,a,", '5,a",')}, "row 2: .* quote"),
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
            for cell in ("-inf", "1e999", "#DIV/0!", "52OOO", "1_000")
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


NUMBERED = "id,label\n" + "".join(f"{node},{'ab'[node % 2]}\n" for node in range(1, 9))


def pairs(graph):
    return [(graph.ids[a], graph.ids[b]) for a, b in graph.edge_index.T.tolist() if a < b]


@pytest.mark.parametrize("separator", "\t,; ")
@pytest.mark.parametrize("header", ["", "source|target|note\n"])
@pytest.mark.parametrize("later", ["5|6|x\n", '5|6|"Final"\n', '5|6\n6|7|12"\n7|8|x\n'])
def test_a_stray_quote_swallows_no_row(read, separator, header, later):
    edges = f'{header}1|2|x\n3|4|"Draft\n{later}'.replace("|", separator)
    with pytest.raises(DataError, match=f"edges.csv, row {2 + bool(header)}: .* quote"):
        read(NUMBERED, edges)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        (":START_ID,years:int,:END_ID\n", {}),
        ("who:START_ID(User),years:int,:END_ID(User)\n", {}),
        ("FromNodeId,years,ToNodeId\n", {}),
        ("Title,May\nboss,years,clerk\n", {"source": "Boss", "target": "clerk"}),
        ("boss,years,clerk\n", {"source": 1, "target": "3"}),
        ("", {"source": 1, "target": 3}),
    ],
)
def test_the_true_ends_are_found(read, header, options):
    graph = read(NUMBERED, header + "1,5,2\n3,5,4\n5,5,6\n", **options)
    assert pairs(graph) == [("1", "2"), ("3", "4"), ("5", "6")]


@pytest.mark.parametrize(
    "edges",
    ["user,years,account\n1,5,2\n3,6,4\n", "1,5,2\n3,5,4\n5,5,6\n", "1 2 3 4\n2 5\n3 6 7\n"],
)
def test_doubtful_ends_are_refused(read, edges):
    with pytest.raises(DataError, match=r"holds ids too.*--source and --target"):
        read(NUMBERED, edges)


@pytest.mark.parametrize("header", ["", "boss clerk weight\n"])
def test_a_weight_is_no_end(read, header):
    assert pairs(read(NUMBERED, header + "1 2 5\n3 4 6\n")) == [("1", "2"), ("3", "4")]


def test_ids_that_a_data_frame_made_floats_still_match(read):
    assert pairs(read(NUMBERED, "1.0,2.0\n")) == [("1", "2")]
    assert pairs(read("id,label\n1,a\n1.0,b\n2.0,b\n", "1,2\n")) == [("1", "2.0")]


def test_nodes_named_like_a_header_keep_their_edge(read):
    assert pairs(read("id,label\nu,a\nv,b\nw,b\n", "u,v\nv,w\n")) == [("u", "v"), ("v", "w")]


def test_hashtags_are_ids_and_not_comments(read):
    graph = read("id,label\n#a,x\n#b,y\n#c,y\n", "# Tags\n#a #b\n#b #c\n")
    assert pairs(graph) == [("#a", "#b"), ("#b", "#c")]


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"nodes": "Export\n" + NODES}, "nodes.csv, row 1: skipped"),
        ({"nodes": NODES + "Confidential\n"}, "nodes.csv, row 6: read as a node"),
        ({"nodes": NODES.replace(",b,\n", "\n")}, "nodes.csv, row 5: shorter"),
        ({"nodes": NODES.replace(",b,\n", ',"b\nc",\n')}, "nodes.csv, row 5: a cell in quotes"),
        ({"nodes": NODES.replace("score", "")}, "Column 3 has no name"),
        ({"nodes": NODES.replace("-1", "ｃafé")}, "count as different classes"),
        ({"edges": EDGES + "NA,NA\n"}, "edges.csv, row 5: a self-loop"),
        ({"edges": EDGES + "007,NA\n"}, "edges.csv, row 5: an earlier edge again"),
        ({"edges": EDGES + "# NA,Zoë\n"}, "edges.csv, row 5: skipped as a comment"),
        ({"edges": "007,NA\n" + EDGES[14:]}, "row 1 was read as an edge"),
        *(
            ({"nodes": NODES.replace("-1", word)}, f"The label {word!r} counts as a class")
            for word in ("unknown", "n/a", "None", "?", "-1.0")
        ),
    ],
)
def test_nothing_is_skipped_or_merged_without_a_word(read, options, note):
    assert any(note in line for line in read(**options).notes)
    assert read(NODES.replace("-1", "tea")).notes == []


def test_a_word_for_no_label_can_be_named(read):
    assert read(unknown=["-1"]).y.tolist() == [0, -1, 0, -1]


def column(read, cells, **options):
    rows = "".join(f"{node};{cell};a\n" for node, cell in enumerate(cells))
    return read("id;it;label\n" + rows, "0;1\n", **options)


def test_most_cells_decide_what_a_column_is(read):
    assert column(read, ["Oak", "4 Winds", "Elm", "1984"]).features == []
    assert column(read, ["Oak", "4", "Oak", "Oak"]).x.tolist() == [[1, 0], [0, 1], [1, 0], [1, 0]]
    first, *blanks = column(read, ["TRUE", "", "NA", "n/a", "nan", "?"]).x.flatten().tolist()
    assert (first, len(blanks), all(map(math.isnan, blanks))) == (1, 5, True)


@pytest.mark.parametrize(
    "cells",
    [
        ("1970-02-01", "1971-01-31 12:00"),
        ("1970/2/1", "1971-01-31T14:00:00+02:00"),
        ("01/02/1970", "31/01/1971 12:00"),
        ("2/1/1970", "1/31/1971 12:00 PM"),
        ("1.2.1970", "31.01.1971 12:00:00"),
        ("1-Feb-1970", "Sunday, January 31st, 1971 12:00"),
        ("Feb 1970", "31 Jan 1971 12:00"),
    ],
)
def test_dates_are_days_since_1970(read, cells):
    assert column(read, cells).x.flatten().tolist() == [31, 395.5]


def test_an_ambiguous_date_is_never_guessed(read):
    cells = "01/02/1970", "01/03/1970"
    graph = column(read, cells)
    assert graph.features == []
    assert "row 2: 'it' is '01/02/1970', which could start with the day" in graph.notes[-1]
    days = [column(read, cells, day_first=order).x.flatten().tolist() for order in (True, False)]
    assert days == [[31, 59], [1, 2]]
    for slip in ("1/31/1970", "30/02/1970", "soon"):
        with pytest.raises(ValueError, match=f"row 4: 'it' is '{slip}', which is not a date"):
            column(read, ["31/01/1970", "30/01/1970", slip])


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5))
def test_numbers_survive_each_way_of_writing_them(values):
    swap = str.maketrans(".,", ",.")
    for form, value_of in {"{!r}": float, "{:,.2f}": lambda value: round(value, 2)}.items():
        cells = [form.format(value) for value in values]
        for mark, written in {".": cells, ",": [cell.translate(swap) for cell in cells]}.items():
            column = parse_columns({"x": written}, str, mark, ";")[0]["x"]
            assert column.tolist() == list(map(value_of, values))
