import pytest
from lxml import etree
from support import FIXTURES, document, model, run

from pmmlfi.document.stated import Ranked
from pmmlfi.plots.rankings import ranking_figure


def test_bars_are_ranked_and_the_rest_are_counted():
    (axes,) = ranking_figure([Ranked(f"f{at}", at, at / 780) for at in range(40)], "share").axes
    assert [bar.get_width() for bar in axes.patches] == [at / 780 for at in range(39, 9, -1)]
    assert axes.get_yticklabels()[0].get_text() == "f39"
    assert "10 more" in axes.get_title("right")


def test_error_bars_are_scaled_as_the_bars_are():
    ranking = [Ranked("a", 0.75, 0.75, 6.0, 2.0), Ranked("b", 0.25, 0.25, 2.0, 0.4)]
    (lines,) = ranking_figure(ranking, "share").axes[0].collections
    assert [x for line in lines.get_segments() for x, _ in line] == pytest.approx([0.5, 1, 0.2, 0.3])


def test_intervals_and_negative_bars_are_drawn():
    ranking = [Ranked("a", 1.0, 1.0, 4.0, 0.1, 3.0, 5.0), Ranked("b", 0.0, 0.0, -2.0, 0.1, -3.0, 1.0)]
    (axes,) = ranking_figure(ranking, "share").axes
    assert [bar.get_width() for bar in axes.patches] == [1, -0.5]
    assert [x for line in axes.collections[0].get_segments() for x, _ in line] == [0.75, 1.25, -0.75, 0.25]
    assert "95% interval" in axes.get_xlabel()


def test_a_name_that_no_font_can_draw_gets_a_note(write, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    path = write("m.pmml", document(model(inputs={"年龄": 1, "größe": 2})))
    assert (
        "No installed font has the characters 年龄," in run("show", path, "--plot", tmp_path / "p.png").stderr
    )


def test_names_are_plain_text(write, tmp_path):
    name = r"$\bad{$ <b> 年"
    path = write("m.pmml", document(model(inputs={name: 1})))
    assert run("show", path, "--plot", tmp_path / "p.svg").code == 0
    assert name in etree.parse(tmp_path / "p.svg").getroot().itertext()


def test_the_suffix_picks_the_format(tmp_path):
    assert run("show", FIXTURES / "tree.pmml", "--plot", tmp_path / "p.PNG").code == 0
    assert (tmp_path / "p.PNG").read_bytes().startswith(b"\x89PNG")
    result = run("show", FIXTURES / "tree.pmml", "--plot", tmp_path / "p.jpg")
    assert (result.code, "must end in .png or .svg" in result.stderr) == (2, True)
