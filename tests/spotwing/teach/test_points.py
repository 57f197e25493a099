import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import InputError
from spotwing.teach.points import Answer, read_points, write_points

CLEAN = [("a.jpg", 12, 1340, "sugar beet"), ("b 1.jpg", 0, 7, "weed"), ("a.jpg", 5, 6, "soil")]


def read(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    return [answer[:4] for answer in read_points(tmp_path / "points.csv", ("soil", "sugar beet"))]


@pytest.mark.parametrize(
    "text",
    [
        "photo,x,y,class\na.jpg,12,1340,sugar beet\nb 1.jpg,0,7,weed\na.jpg,5,6,soil",
        "\ufeffsep=;\r\nMy field;;;\r\n;;;\r\nPhoto;X;Y;Class\r\na.jpg;12,6;1340,0;Sugar_Beet\r\n;;;\r\n"
        "b 1.jpg;0;7;WEED\r\na.jpg;5;6;No plant\r\n",
        'class\tnote\ty\tx\tphoto\ncrop\t"two\nlines"\t1.34e3\t12.345\t.\\a.jpg\n weed \t\t7.5\t0\t"b 1.jpg"\n'
        "background\t\t6\t5\ta.jpg\n\n",
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_answers(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.jpg,1,2,sugar beets", "sugar beets would be taught as a weed"),
        ("a.jpg,1,2,siol", "siol would be taught as a weed"),
        ("a.jpg,1,2,", "not the name of a plant"),
        ("a.jpg,1,2,Unknown", "not the name of a plant"),
        ("a.jpg,1,2,1", "not the name of a plant"),
        ("a.jpg,nan,2,weed", "'nan' is not a number"),
        ("a.jpg,1e999,2,weed", "not a number"),
        ('a.jpg,"1,234",2,weed', "could be a fraction or thousands"),
        ("a.jpg,1,5,2,5,weed", "6 cells under 4 headings"),
        ("a.jpg,1,2", "3 cells under 4 headings"),
        (",1,2,weed", "names no photo"),
    ],
)
def test_a_doubtful_line_is_named_with_its_cause(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"points.csv, line 3: .*{cause}"):
        read(tmp_path, f"photo,x,y,class\na.jpg,30,40,weed\n{line}\n")


def test_a_file_without_a_header_or_in_shares_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no header"):
        read(tmp_path, "a.jpg,1,2,weed\n")
    with pytest.raises(InputError, match="Give pixels"):
        read(tmp_path, "photo,x,y,class\n" + "a.jpg,0.5,0.25,weed\n" * 3)


names = st.text('aé,;"=+@- 1', min_size=1, max_size=8).map(lambda name: f"{name}.jpg".strip())


@given(st.lists(st.builds(Answer, names, st.integers(2, 10**5), st.integers(0, 10**5), st.just("weed"), st.just(""))))
def test_saved_answers_are_read_back_and_none_is_a_formula(tmp_path_factory, answers):
    path = tmp_path_factory.getbasetemp() / "answers.csv"
    write_points(path, answers)
    assert [answer[:4] for answer in read_points(path, ("soil", "beet"))] == [answer[:4] for answer in answers]
    assert not any(line.removeprefix('"')[0] in "=+-@" for line in path.read_text("utf-8").splitlines())
