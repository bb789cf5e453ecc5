import bz2
import datetime as dt
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from jaxgen.errors import InputError
from jaxgen.tables import limits
from jaxgen.tables.files import read_table
from jaxgen.tables.formats import sniffing
from jaxgen.tables.inference import infer_columns
from jaxgen.tables.names import find_columns, place
from jaxgen.tables.reading import Reading


def table(rows):
    i = np.arange(rows)
    return pd.DataFrame(
        {
            "town": np.array(["Zürich", "Genève, Nord", "NA", "None"])[i % 4],
            "code": [f"{k % 7 * 1058:05}" for k in i],
            "count": i * 3 % 11,
            "price": 1000.25 + i * 12.5,
            "rate": (2572 + 2 * i + 1) / 1000,
            "open": i % 3 == 0,
        }
    )


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", text=(), comment=None, **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Reading(**settings), text=text, comment=comment)

    return read


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def with_total(frame):
    return csv(frame) + f"Total,,{frame['count'].sum()},{frame.price.sum()},,\n"


SAVED = {
    "plain": csv,
    "tabs": lambda t: csv(t, sep="\t"),
    "pipes": lambda t: csv(t, sep="|"),
    "decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "thousands": lambda t: csv(t.assign(price=t.price.map("{:,.2f}".format))),
    "all quoted": lambda t: csv(t, quoting=1),
    "padded quotes": lambda t: csv(t, quoting=1).replace('","', '", "'),
    "old line ends": lambda t: csv(t, lineterminator="\r"),
    "bom": lambda t: csv(t, lineterminator="\r\n").encode("utf-8-sig"),
    "utf-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "utf-16 without a mark": lambda t: csv(t).encode("utf-16-le"),
    "utf-16, big end first": lambda t: csv(t, lineterminator="\r\n").encode("utf-16-be"),
    "cp1252": lambda t: csv(t).encode("cp1252"),
    "titles": lambda t: "Survey, 2020\n\n# source: x\n" + csv(t),
    "padded title": lambda t: "Survey;;;;;\n;;;;;\n" + csv(t, sep=";"),
    "group names": lambda t: "Where,,What,Price,Rate,\n" + csv(t),
    "excel hint": lambda t: "sep=;\n" + csv(t, sep=";"),
    "empty rows": lambda t: csv(t).replace("\n", "\n\n", 3) + ",,,,,\n",
    "rows of spaces": lambda t: csv(t).replace("\n", "\n  \n", 3),
    "stray spaces": lambda t: csv(t, sep="\t").replace("\t", " \t\u00a0"),
    "trailing separators": lambda t: csv(t).replace("\n", ",\n"),
    "notes": lambda t: csv(t) + "\nSource: a survey\n",
    "padded notes": lambda t: csv(t) + ",,,,,\nSource: a survey,,,,,\n",
    "totals": with_total,
}


@pytest.mark.parametrize("rows", [8, 250])  # below and above the size that Arrow reads
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_table(read, form, rows):
    clean = table(rows)
    assert_frame_equal(read(SAVED[form](clean)).reset_index(drop=True), clean)


@pytest.mark.parametrize(
    ("encoding", "header", "words"),
    [
        ("cp1252", "town", ["Málaga", "Logroño"]),
        ("cp1250", "miasto", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1251", "город", ["Москва", "Казань"]),
        ("cp932", "都道府県", ["東京都", "大阪府", "北海道"]),
        ("gb18030", "城市", ["北京市", "上海市"]),
    ],
)
def test_windows_code_pages(read, encoding, header, words):
    clean = pd.DataFrame({header: words * 20}).assign(x=1234.25, y=lambda t: t.index * 77)
    assert read(csv(clean).encode(encoding))[header].tolist() == words * 20


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, monkeypatch, encoding):
    monkeypatch.setattr(sniffing, "_BLOCK", 1000)
    content = "town,n\n" + "Oslo,1\n" * 400 + "Zürich,2\n"
    assert read(content.encode(encoding)).town.iloc[-1] == "Zürich"


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("README.txt", "notes")
        archive.writestr("data/t.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("t.csv.gz", gzip.compress),
        ("T.CSV.BZ2", bz2.compress),
        ("t.xz", lzma.compress),
        ("t.zip", zipped),
    ],
)
def test_compressed_files(read, name, pack):
    packed = pack(csv(table(250)).encode())
    assert_frame_equal(read(packed, name).reset_index(drop=True), table(250))
    with pytest.raises(InputError, match="damaged"):
        read(packed[:-40], name)


@pytest.mark.parametrize("rows", [3, 300])
@pytest.mark.parametrize("cell", ["x", '"two\nlines"'])
def test_the_index_holds_line_numbers(read, rows, cell):
    content = f"Title\n\na,b\n{cell},1\n\n" + "y,2\n" * rows + "last,3\n"
    frame = read(content)
    assert place(frame.index, 0) == "line 4"
    assert frame.index[-1] == content.count("\n")


def test_missing_cells_and_dtypes(read):
    frame = read(
        "i,f,b,c,e,big\n1,NaN,TRUE,NA,,9007199254740993\nNA,2.5,NA,,,\n3,null,false,x,,1\n"
    )
    assert frame.dtypes.astype(str).tolist() == [
        "Int64",
        "float64",
        "boolean",
        "str",
        "float64",
        "Int64",
    ]
    assert frame.isna().sum().tolist() == [1, 2, 1, 1, 3, 1]
    assert (frame.c.iloc[0], frame.big.iloc[0]) == ("NA", 2**53 + 1)


def test_a_row_that_starts_with_a_spreadsheet_error_is_no_comment(read):
    frame = read("a,n\n1,1\n#DIV/0!,2\n#NOTE,3\n#N/A,4\n", comment="#")
    assert frame.n.tolist() == [1, 2, 4]


def test_declared_markers_text_columns_and_comments(read):
    content = "# note, a, b\nid,n,w\n1,?,-9.0\n#2,2,2\n3,4,1.5\n"
    frame = read(content, missing=["?", -9], text=["ID"], comment="#")
    assert frame.id.tolist() == ["1", "3"]
    assert frame.n.tolist() == [pd.NA, 4]
    assert frame.w.isna().tolist() == [True, False]


@pytest.mark.parametrize(
    "content",
    [
        'income,age\n"99,000",30.5\n"45,500",99.000\n',
        'income,age\n"99,000",30.5\n"45,500",99\n',
        "income;age\n99.000;30,5\n45.500;99,000\n",
    ],
)
def test_a_marker_does_not_stand_for_its_thousands(read, content):
    frame = read(content, missing=[99])
    assert frame.income.tolist() == [99_000, 45_500]
    assert frame.age.isna().tolist() == [False, True]


def test_single_columns(read):
    assert read("1.5\n2.5\n").column_1.tolist() == [1.5, 2.5]
    assert read('x\n1\n""\n\n3\n').x.tolist() == [1, pd.NA, 3]
    assert read('x\n1\n2\n3\n""\n').x.tolist() == [1, 2, 3, pd.NA]
    assert read("x\n1,5\n2,5\n", separator=";").x.tolist() == [1.5, 2.5]
    assert read("x  y\n1  2.5\n 3 4\n").y.tolist() == [2.5, 4]


def test_headers_that_are_numbers_or_absent(read):
    assert list(read("0,1\n5,6\n7,8\n")) == ["0", "1"]
    assert list(read("town,2019,2020\na,5,6\nb,7,8\n")) == ["town", "2019", "2020"]
    assert read("39,a,7\n50,b,8\n38,c,9\n").column_1.tolist() == [39, 50, 38]
    assert list(read(",a\n0,5\n1,6\n")) == ["index", "a"]
    assert read("a,b\n").shape == (0, 2)


def test_a_list_of_answers_is_no_decimal_comma(read):
    frame = read("answers,x,y\n" + '"1,2",0.5,2.572\n"2,3",1.5,2.548\n' * 3)
    assert frame.y.iloc[0] == 2.572
    assert infer_columns(frame)[0].labels == ("1,2", "2,3")


def test_commas_that_may_be_lists_or_decimals_are_not_guessed(read):
    content = 'answers,n\n"1,2",3\n"2,3",4\n"1,3",5\n'
    with pytest.raises(InputError, match=r"'1,2' in line 2.*--decimal.*--categorical"):
        infer_columns(read(content))
    assert infer_columns(read(content), categorical="answers")[0].labels == ("1,2", "1,3", "2,3")
    assert read(content, decimal=",").answers.tolist() == [1.2, 2.3, 1.3]
    assert read(content + '"3,1",6\n').answers.tolist() == [1.2, 2.3, 1.3, 3.1]
    longer = "answers,n\n" + '"1,2",3\n"2,3",4\n"1,2,3",5\n' * 5
    assert infer_columns(read(longer))[0].labels == ("1,2", "1,2,3", "2,3")


def test_the_decimal_mark_reaches_numbers_beside_a_marker(read):
    frame = read("a;b\n" + "".join(f"0,5;{k}.000\n0,5;N\n" for k in range(1, 50)))
    assert infer_columns(frame)[1].to_numbers(frame.b)[0] == 1000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 cells where the header has 3"),
        ("a,b\n" + "1,2\n" * 300 + "1,2,3\n", "line 302 has 3 cells"),
        ("a,b\nr1,1,2\nr2,3,4\n", "line 2 has 3 cells where the header has 2"),
        ("a,b\n" + "1,2\n" * 300 + '1,"2\n3,4\n', "line 302 is never closed"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("a;b\n1.234;1\n2.345;2\n", "'1.234' in line 2.*--decimal"),
        ('a,b\n"1,234",1\n"2,345",2\n', "'1,234' in line 2.*--decimal"),
        ("x\n1,5\n2,5\n", "--separator"),
        ("a,b\nkg,m\n1.5,2\n2.5,3\n3.5,4\n", "'kg' in line 2"),
        (bytes(range(256)) * 4, "not text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        infer_columns(read(content))


def test_flags_settle_ambiguity(read):
    assert read("a;b\n1.234;1\n", decimal=",").a.tolist() == [1234]
    assert read("a;b\n1.234;1\n", decimal=".").a.tolist() == [1.234]
    assert read("a\nŁódź\n".encode("cp1250"), encoding="cp1250").a.tolist() == ["Łódź"]
    with pytest.raises(InputError, match="--encoding"):
        read("a\nŁódź\n".encode("cp1250"), encoding="utf-8")


@pytest.mark.parametrize("field", ["date_order", "decimal", "separator", "encoding"])
def test_bad_settings_name_their_flag(field):
    with pytest.raises(InputError, match=field.replace("_", "-")):
        Reading(**{field: "nonsense"})


def test_unreadable_sources(tmp_path, read):
    for source, message in [
        (tmp_path / "x.csv", "no such file"),
        (tmp_path, "folder"),
        (3, "not int"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(source)
    for name in ("t.parquet", "t.xlsx", "t.xls", "t.dta", "t.sav", "t.sas7bdat"):
        with pytest.raises(InputError, match="damaged"):
            read("a,b\n1,2\n", name)


def test_too_many_rows(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    assert len(read("a\n" + "1\n" * 5)) == 5
    with pytest.raises(InputError, match="more than 5 rows"):
        read("a\n" + "1\n" * 6)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.parquet", lambda frame, path: frame.set_index("town").to_parquet(path)),
        ("t.xlsx", lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1)),
        ("t.dta", lambda frame, path: frame.to_stata(path, write_index=False, version=118)),
        ("t.sav", pyreadstat.write_sav),
        ("t.xpt", pyreadstat.write_xport),
    ],
)
def test_binary_formats(tmp_path, name, write):
    clean = table(12).drop(columns="open")
    write(clean, str(tmp_path / name))
    assert_frame_equal(read_table(tmp_path / name).reset_index(drop=True), clean)


def test_survey_labels_replace_codes_only_where_all_have_one(tmp_path):
    frame = pd.DataFrame({"sex": [1, 2, np.nan], "age": [30, 99, -9]})
    labels = {"sex": {1: "Male", 2: "Female"}, "age": {99: "99 or older"}}
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"age": [-9]})
    read = read_table(path)
    assert read.sex.fillna("?").tolist() == ["Male", "Female", "?"]
    assert read.age.tolist() == [30, 99, pd.NA]


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods"])
def test_sheets_dates_and_error_cells(tmp_path, name):
    rows = [["day", "x"], *([dt.date(2024, 1, d), d / 2] for d in range(1, 6))]
    path = tmp_path / name
    sheets = {"notes": [["Read me"]], "good": rows, "bad": [*rows, [rows[1][0], "#DIV/0!"]]}
    (write_ods if name.endswith("ods") else write_xlsx)(sheets, path)
    with pytest.raises(InputError, match=r"'good', 'bad'.*--sheet"):
        read_table(path)
    good = read_table(path, Reading(sheet="Good"))
    assert good.loc[3].tolist() == ["2024-01-02", 1.0]
    with pytest.raises(InputError, match="'#DIV/0!' in line 7"):
        infer_columns(read_table(path, Reading(sheet=3)))


def write_xlsx(sheets, path):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def write_ods(sheets, path):
    def cell(value):
        kind, key = {float: ("float", "value"), dt.date: ("date", "date-value")}.get(
            type(value), ("string", "string-value")
        )
        return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}"/>'

    body = "".join(
        f'<table:table table:name="{title}">'
        + "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        + "</table:table>"
        for title, rows in sheets.items()
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{body}</office:spreadsheet>")


def test_a_code_shown_with_zeros_keeps_them(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["zip"])
    book.active.append([2116])
    book.active["A2"].number_format = "00000"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").zip.tolist() == ["02116"]


def test_frames_are_left_as_they_are():
    frame = pd.DataFrame(
        {"a": np.array([1, -9], "int8"), "b": ["?", "x"], 3: [0.5, 1]}, index=[7, 7]
    )
    before = frame.copy()
    read = read_table(frame, Reading(missing=["-9", "?"]))
    assert_frame_equal(frame, before)
    assert read.isna().sum().tolist() == [1, 1, 0]
    assert read.a.dtype == "Int8"
    assert place(read.index, 1) == "row 7"
    assert find_columns(read, [" B", "3"]) == ["b", 3]
    with pytest.raises(InputError, match="Unknown target 'bb'"):
        find_columns(read, "bb", "target")


def test_dicts():
    assert read_table({"a": 1, "b": "x"}).values.tolist() == [[1, "x"]]
    columns = {"a": range(2), "b": "x", "c": pd.Series([5, 6], index=[9, 8])}
    assert read_table(columns).values.tolist() == [[0, "x", 5], [1, "x", 6]]
    with pytest.raises(InputError, match="'a' has 1, 'b' has 2"):
        read_table({"a": [1], "b": [1, 2]})


def as_numbers(frame):
    numbers = {c.name: c.to_numbers(frame[c.name]) for c in infer_columns(frame)}
    return pd.DataFrame(numbers).sort_values(["Store", "Date"], ignore_index=True)


def test_walmart_as_people_saved_it(shared_data):
    clean = as_numbers(read_table(shared_data / "inputs/walmart.csv"))
    assert clean.Date[0] == pd.Timestamp("2010-02-05").timestamp()

    def saved(name):
        return read_table(shared_data / f"as-saved/walmart_{name}.csv")

    assert_frame_equal(as_numbers(saved("two_digit_year")), clean)
    for name, column, message in [
        ("mixed_padding_dates", "Temperature", "'Temperature' has '/2.06' in line 912"),
        ("semicolon_mangled_cpi", "CPI", "'CPI' has '2.110.963.582' in line 2"),
    ]:
        with pytest.raises(InputError, match=message):
            infer_columns(saved(name))
        assert_frame_equal(as_numbers(saved(name).drop(columns=column)), clean.drop(columns=column))
    kinds = [column.kind for column in infer_columns(saved("dirty_extra_rows"))]
    assert kinds == ["whole", "date", "real", "category", *["real"] * 4, "category"]


def test_data_rows_are_not_taken_for_names_or_notes(read):
    assert list(read("name,note,\nAnn,x,\nBo,y,z\nCy,3,w\n")) == ["name", "note", "column_3"]
    assert read("a,b,c\n1,2,3\n4,5,6\n\n7,,\n").a.tolist() == [1, 4, 7]
