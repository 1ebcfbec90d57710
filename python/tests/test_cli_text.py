"""Text tables as people save them give the clean table, or a message that says what to do."""

import gzip
from argparse import ArgumentParser

import numpy as np
import pytest

from bufferkdtree.cli.coordinates import read_points
from bufferkdtree.cli.messages import InputError
from bufferkdtree.cli.options import add_text_options
from bufferkdtree.cli.readers import open_tables

NAN = np.nan
CLEAN = [[1.5, -2.25], [30, 4.5], [5.125, 6]]


@pytest.fixture
def saved(tmp_path):
    def save(content, *options, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        parser = ArgumentParser()
        add_text_options(parser)
        return [path], parser.parse_args(options)

    return save


def cells(paths, options):
    return open_tables(paths, options)[0].whole().to_pydict()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,-2.25\n30,4.5\n5.125,6\n",
        "x,y\r\n1.5,-2.25\r\n30,4.5\r\n5.125,6",
        "x,y\r1.5,-2.25\r30,4.5\r5.125,6\r",
        "\N{BYTE ORDER MARK}x,y\n1.5,-2.25\n30,4.5\n5.125,6\n",
        "x;y\n1.5;-2.25\n30;4.5\n5.125;6\n",
        "x;y\n1,5;-2,25\n30;4,5\n5,125;6\n",
        "x\ty\n1,5\t-2,25\n30\t4,5\n5,125\t6\n",
        "x y\n1,5 -2,25\n30 4,5\n5,125 6\n",
        'x,y\n"1,5","-2,25"\n30,"4,5"\n"5,125",6\n',
        '"x","y"\n"1.5","-2.25"\n"30","4.5"\n"5.125","6"\n',
        'x, y\n1.5, "-2.25"\n 30 , 4.5\n5.125, 6\n',
        "x|y\n1.5|\N{MINUS SIGN}2.25\n3e1|+4.5\n5.125|6.\n",
        "  x      y\n  1.5\t-2.25 \n 30      4.5\n  5.125  6\n",
        "My survey\nx,y\n1.5,-2.25\n30,4.5\n5.125,6\n",
        "My survey,\n,\nx,y\n1.5,-2.25\n30,4.5\n5.125,6\n",
        "Survey of 2024\nBy A, B and C\n\nx,y\n1.5,-2.25\n30,4.5\n5.125,6\n",
        "My survey\n\nx y\n1.5 -2.25\n30 4.5\n5.125 6\n",
        "sep=;\nx;y\n1,5;-2,25\n30;4,5\n5,125;6\n",
        "\nx,y\n\n1.5,-2.25\n,\n30,4.5\n  \n5.125,6\n,\n\n",
        "x,y\n1.5,-2.25\n,\n30,4.5\n5.125,6\n,\n",
        "x,y,\n1.5,-2.25,\n30,4.5,\n5.125,6,\n",
        "x,y\n1.5,-2.25,\n30,4.5,\n5.125,6\n",
        "x,y,\n1.5,-2.25\n30,4.5\n5.125,6\n",
        ",x,y\n,1.5,-2.25\n,30,4.5\n,5.125,6\n",
        ",x,y\n0,1.5,-2.25\n1,30,4.5\n2,5.125,6\n",
        "Unnamed: 0,x,y\n0,1.5,-2.25\n1,30,4.5\n2,5.125,6\n",
        '# made by "me\n# x y\n1.5 -2.25 # first\n# more\n30 4.5\n5.125 6\n',
        "#x,y\n1.5,-2.25#first\n30,4.5\n5.125,6\n",
        "x,y\n1.5 -2.25\n30 4.5\n5.125 6\n",
        "x y\n1.5D+00 -2.25\n3d+1 .45D1\n5.125 6\n",
        "x,y\n-,--\n1.5,-2.25\n30,4.5\n5.125,6\n",
        "x,y\nm,m\n-,-\n1.5,-2.25\n30,4.5\n5.125,6\n",
        "Table 1\nx y\n1.5 -2.25\n30 4.5\n5.125 6\n",
        "x,y\nm,m\n1.5,-2.25\n30,4.5\n5.125,6\n",
        "x,y\n[furlongs],(km/s)\n1.5,-2.25\n30,4.5\n5.125,6\n",
        "x;y\n;things\n-----;---\n1.5;-2.25\n30;4.5\n5.125;6\n",
        "x y\n--- ---\n1.5 -2.25\n30 4.5\n5.125 6\n",
        "My survey\n\nx y\n=========\n1.5 -2.25\n30 4.5\n5.125 6\n=========\n",
        "+---+---+\n| x | y |\n+---+---+\n|1.5|-2.25|\n|30|4.5|\n|5.125|6|\n+---+---+\n",
        "| x | y |\n| 1.5 | -2.25 |\n| 30 | 4.5 |\n| 5.125 | 6 |\n",
        "# x y\n# made last week\n1.5 -2.25\n30 4.5\n5.125 6\n",
        "# a survey of mine\n# x y\n# km km\n#-----\n1.5 -2.25\n30 4.5\n5.125 6\n",
    ],
)
def test_an_untidy_table_is_the_clean_one(text, saved):
    assert list(cells(*saved(text))) == ["x", "y"]
    assert read_points(*saved(text))[0].tolist() == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5;2,5\n", [[1.5, 2.5]]),
        ("1,,3\n", [[1, NAN, 3]]),
        ("1\t\t3\n4\t5\t6\n", [[1, NAN, 3], [4, 5, 6]]),
        ("1,5\n2,5\n", [[1, 5], [2, 5]]),
        ("1,\t2\n3,\t4\n", [[1, 2], [3, 4]]),
        ("1.5\n\n2\n", [[1.5], [2]]),
        ("x,y\n#N/A,1\n2,NA\nnan,inf\n", [[NAN, 1], [2, NAN], [NAN, np.inf]]),
        ("#N/A,1\n2,3\n", [[NAN, 1], [2, 3]]),
        ("1 #N/A\n2 3\n", [[1, NAN], [2, 3]]),
        ("my three points\n1 2\n3 4\n", [[1, 2], [3, 4]]),
        ("Survey, 2024\n1.5,2,3\n4,5,6\n", [[1.5, 2, 3], [4, 5, 6]]),
        (",0,1\n0,7,8\n1,9,10\n", [[7, 8], [9, 10]]),
        (",x,y\n4,7,8\n2,9,10\n", [[7, 8], [9, 10]]),
        ("My points\n1,200\n2,400\n", [[1, 200], [2, 400]]),
        ("x y\n1.5, 2,\n3, 4,\n", [[1.5, 2], [3, 4]]),
        ("x (m)\t\ty (m)\n1\t\t2\n", [[1, 2]]),
        ("x,y\n005.5,+08\n010.5,-09\n", [[5.5, 8], [10.5, -9]]),
    ],
)
def test_the_numbers_of_a_table(text, expected, saved):
    np.testing.assert_array_equal(read_points(*saved(text))[0], expected)


def test_the_header_of_an_unnamed_frame(saved):
    with pytest.warns(UserWarning, match="line 1 .* header; --skip-rows 0"):
        assert read_points(*saved("0,1\n0.5,1.0\n"))[0].tolist() == [[0.5, 1]]


def test_a_mistyped_first_row_does_not_vanish_silently(saved):
    with pytest.warns(UserWarning, match="line 1 was read as a header, since '2O' is not"):
        assert read_points(*saved("15,2O\n3,4\n5,6\n"))[0].tolist() == [[3, 4], [5, 6]]


def test_a_row_that_is_commented_out_is_left_out_and_an_id_is_kept(saved):
    assert read_points(*saved("x,y\n1,2\n#3,4\n5,6\n"))[0].tolist() == [[1, 2], [5, 6]]
    assert cells(*saved("id,x\nM1,1\n#12,2\n# a, b\n"))["id"] == ["M1", "#12"]
    assert cells(*saved("x\tc\n1\t#ff0000\n2\t#00ff00\n"))["c"] == ["#ff0000", "#00ff00"]


@pytest.mark.parametrize(
    ("content", "cause", "options", "expected"),
    [
        ("0,1\n2,3\n", "header or a row.*--skip-rows 1", ["--skip-rows", "1"], [[2, 3]]),
        ("0,1\n2,3\n", "--skip-rows 0", ["--skip-rows", "0"], [[0, 1], [2, 3]]),
        ("x;y\n1,234;5\n", "row 0.*column x: '1,234'.*--decimal", ["--decimal", ","], [[1.234, 5]]),
        ("x;y\n1,234;5\n", "--decimal", ["--decimal", "."], [[1234, 5]]),
        ("x;y\n1.234;5,5\n", "'1.234'.*--decimal", ["--decimal", ","], [[1234, 5.5]]),
        ("x\n1,5\n2,5\n", "--decimal ,", ["--decimal", ","], [[1.5], [2.5]]),
        (
            "2\n1 2 3\n4 5 6\n",
            "line 1 has 1 cell.*--skip-rows",
            ["--skip-rows=1"],
            [[1, 2, 3], [4, 5, 6]],
        ),
        ("x:y\n1:2\n", "'1:2' is not a number", ["--delimiter", ":"], [[1, 2]]),
        (b"x\n# \xb0\n1\n", "line 2 is not utf-8.*--encoding", ["--encoding", "cp1252"], [[1]]),
        ("x\n1\n".encode("utf-16"), "--encoding", ["--encoding", "utf-16"], [[1]]),
    ],
)
def test_an_unclear_table_names_the_option_that_settles_it(
    content, cause, options, expected, saved
):
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        read_points(*saved(content))
    assert read_points(*saved(content, *options))[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table"),
        ("# only this\n", "no table"),
        ("x,y\n1,2\n\n3\n5,6\n", "line 4 has 1 cell and not 2"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells and not 2"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells and not 3"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells .* decimal commas"),
        ('x,y\n1,2\n3,"4\n5,6\n', "line 3 has an unmatched quote"),
        ('x,note\n1,"a\n2,b\n3,"c\n', "line 2 has an unmatched quote"),
        ("x,y\n1,2\n3,4\n5,six\n", r"row 2 \(counting from 0\), column y: 'six' is not a number"),
        ('"x" "y"\n"1" 7.5 8\n"2" 9 10\n', "line 2 has 3 cells .* row numbers"),
        ("x,y\nabc,def\n1,2\n", "row 0 .* 'abc'"),
        ("1.5 2.5 M31 a\n3.5 4.5 NGC 224 b\n5.5 6 NGC 598 c\n", "line 1 has 4 cells and not 5"),
        ("x y n t\n1 2 M31 a\n3 4 NGC 224 b\n5 6 NGC 598 c\n", "line 2 may be a title or a row"),
        ("1.5,2.O\n3,4\n5,6\n", "line 1 may be a header or a row, since '2.O'"),
        ("x\n9007199254740993\n", "too many digits"),
    ],
)
def test_a_bad_table(text, cause, saved):
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        read_points(*saved(text))


@pytest.mark.parametrize("ending", ["", "# the end\n"])
def test_both_readers_keep_quoted_text(ending, saved):
    text = 'name,x\n"a,""b""\n\nc",1\nNA,2\n" d",3\n,4\n' + ending
    assert cells(*saved(text))["name"] == ['a,"b"\n\nc', "NA", " d", None]


def test_marks_of_a_missing_number_are_text_where_there_is_no_number(saved):
    found = cells(*saved("x,country\nNA,NA\n1,-\n"))
    assert found == {"x": [None, "1"], "country": ["NA", "-"]}


def test_a_first_row_with_text_among_numbers_is_no_header(saved):
    assert cells(*saved("10.5 20.5 M31\n1.5 2.5 224\n3.5 4.5 598\n"))["col3"] == [
        "M31",
        "224",
        "598",
    ]


def test_names_that_could_be_units_are_names(saved):
    assert list(cells(*saved("# my own survey\n# u g m\n1 2 3\n"))) == ["u", "g", "m"]


@pytest.mark.parametrize(
    "header",
    [
        "id   name     x     note\n",
        "id   name     x     note\n---- -------- ----- ----\n",
        "id   name     x     note\n              km\n---- -------- ----- ----\n",
        "==== ======== ===== ====\nid   name     x     note\n==== ======== ===== ====\n",
    ],
)
def test_columns_that_are_lined_up(header, saved):
    rows = "007  NGC 224  1.50  a\n008           2     b\n009  M 1            c\n"
    assert cells(*saved(header + rows)) == {
        "id": ["007", "008", "009"],
        "name": ["NGC 224", None, "M 1"],
        "x": ["1.50", "2", None],
        "note": ["a", "b", "c"],
    }


def test_the_examples_read_only_the_columns_that_they_need(saved):
    points = read_points(*saved("1.5 2 1700000000123456789 ground\n3 4 5 roof\n"), 2)
    assert points[0].tolist() == [[1.5, 2], [3, 4]]


def test_a_gzipped_table_longer_than_the_sample(saved):
    rows = np.arange(40_000.0).reshape(-1, 2) / 4
    text = "".join(f"{x} {y}\n" for x, y in rows)
    (points,) = read_points(*saved(gzip.compress(text.encode()), name="table.txt.GZ"))
    np.testing.assert_array_equal(points, rows)
