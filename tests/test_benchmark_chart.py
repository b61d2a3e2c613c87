"""The README's chart follows from the saved figures."""

import sys
from xml.etree import ElementTree

import pytest

from benchmarks import chart
from benchmarks.cases import TABLE_CASES
from benchmarks.results import save_result


def test_each_bar_is_the_slowest_case_of_its_row(tmp_path, monkeypatch):
    figures = tmp_path / "table.json"
    picture = tmp_path / "speed.svg"
    monkeypatch.setattr(sys, "argv", ["chart", str(figures), str(picture)])
    save_result(figures, "rec-train", {"ratio": 30})
    with pytest.raises(SystemExit, match="rec-train-jpeg"):
        chart.main()

    for name in TABLE_CASES:
        save_result(figures, name, {"ratio": 12.5 if name == "rec-train-jpeg" else 30})
    chart.main()
    texts = [element.text for element in ElementTree.parse(picture).findall("{*}text")]
    assert texts[2:6] == ["PP-OCRv6 recognition, Train", "12.5×", "PP-OCRv6 recognition, Eval", "30.0×"]
