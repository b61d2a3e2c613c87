import json
import os
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ppdata import DataError, SimpleDataSet, StorageError, build_dataloader
from ppdata.sources.label_quotes import may_be_from_a_spreadsheet
from tests.helpers import Words, config_for, digests, keep, labels_in, labels_of

SAVED_AS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "header": lambda text: "path\tlabel\n" + text,
    "title and header": lambda text: "My labels\npath\tlabel\n" + text,
    "no last newline": str.rstrip,
    "backslashes": lambda text: text.replace("img/", ".\\img\\"),
    "size columns": lambda text: text.replace("\n", "\t30\t24\n"),
    "empty rows": lambda text: text.replace("\n", "\n\t\n"),
    "all quoted": lambda text: '"' + text.replace("\t", '"\t"').replace("\n", '"\n"')[:-1],
    "a space for the tab": lambda text: text.replace("\t", " "),
    "spaces for the tab": lambda text: text.replace("\t", "    "),
    "a wide space for the tab": lambda text: text.replace("\t", "\u3000"),
    "a space for some tabs": lambda text: text.replace("\t", " ", 3),
    "spaces and a header": lambda text: "path label\n" + text.replace("\t", " "),
    "a space before the tab": lambda text: text.replace("\t", " \t"),
    "padded rows": lambda text: text.replace("\n", "\t\t\n"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them_give_the_clean_batches(words, way):
    config = config_for(words.section())
    clean = digests(build_dataloader(config, "Train"))
    words.label_file.write_bytes(SAVED_AS[way](words.label_file.read_text()).encode())
    loader = build_dataloader(config, "Train")
    assert digests(loader) == clean
    assert not loader.stats.left_out


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_names_the_key(words, encoding):
    words.label_file.write_text("img/0.png\t你好\n", encoding)
    with pytest.raises(DataError, match=r"labels\.txt.*`encoding`"):
        labels_in(config_for(words.section()))
    assert labels_in(config_for(words.section(encoding=encoding))) == ["你好"]


def test_another_delimiter_names_the_key(words):
    words.write(line.replace("\t", "|") for line in words.lines)
    with pytest.raises(DataError, match=r"labels\.txt:1.*`delimiter`"):
        labels_in(config_for(words.section()))
    assert labels_in(config_for(words.section(delimiter="|"))) == words.labels


def test_a_tab_in_a_label_is_a_bad_line(words, caplog):
    words.write([*words.lines, "", "img/0.png\tone\ttwo"])
    assert labels_in(config_for(words.section())) == words.labels
    assert "labels.txt:42: extra column" in caplog.text


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("mode", ["Train", "Eval"])
def test_paths_from_another_machine(words, mode, workers):
    words.write("C:\\Users\\user\\data\\" + line for line in words.lines)
    with pytest.raises(DataError, match=r"labels\.txt:\d+: missing image: C:.Users.user.data.img.*strip_prefix"):
        labels_in(config_for(words.section(), num_workers=workers), mode)
    corrected = config_for(words.section(strip_prefix="C:\\Users\\user\\data"))
    assert sorted(labels_in(corrected, mode)) == sorted(words.labels)


def test_absolute_home_and_unusual_paths(words, monkeypatch):
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", str(words.folder))
    words.image(2).rename(words.folder / "é 字.png")
    words.write([f"{words.image(0)}\ta", "~/img/1.png\tb", 'é 字.png\t"c"'])
    assert labels_in(config_for(words.section(label_file_list="~/labels.txt"))) == ["a", "b", '"c"']


def test_a_json_list_gives_each_alternative(words):
    words.write([json.dumps(["img/0.png", "img/1.png"]) + "\tw"] * 40)
    names = labels_in(config_for(words.section(transforms=[keep("label", "filename")])), "Train")
    assert set(names) == {str(words.image(0)), str(words.image(1))}


def test_ratio_list_draws_anew_from_each_file(tmp_path):
    first, second = Words(tmp_path / "a", 40, "a"), Words(tmp_path / "b", 20, "b")
    dataset = {"name": "SimpleDataSet", "label_file_list": [first.label_file, second.label_file]}
    loader = build_dataloader(config_for({**dataset, "ratio_list": [0.25, 1]}), "Train")
    epochs = [labels_of(loader) for _ in range(60)]
    for labels in epochs:
        assert Counter(label[0] for label in set(labels)) == {"a": 10, "b": 20}
    assert {label for labels in epochs for label in labels} == {*first.labels, *second.labels}


def test_one_string_beside_a_ratio_list(words):
    assert len(labels_in(config_for(words.section(label_file_list=str(words.label_file), ratio_list=[0.5])))) == 20


def test_a_file_replaced_mid_run_changes_nothing(words):
    with build_dataloader(config_for(words.section(), num_workers=1), "Eval") as loader:
        words.write(["img/0.png\tother"])
        assert labels_of(loader) == words.labels


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\t\r\n")), min_size=1))
def test_any_label_comes_back_as_written(tmp_path_factory, labels):
    folder = tmp_path_factory.mktemp("labels")
    (folder / "a.png").touch()
    (folder / "labels.txt").write_bytes("\r\n".join(f"a.png\t{label}" for label in labels).encode())
    assume(not any(map(may_be_from_a_spreadsheet, labels)))
    assert [sample["label"] for sample in SimpleDataSet({"label_file_list": folder / "labels.txt"})] == labels


@pytest.fixture
def server(words):
    requests = Counter()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests[self.path] += 1
            if self.path == "/slow":
                time.sleep(1)
                return
            self.send_response({"/gone": 404, "/flaky": 503 if requests[self.path] < 3 else 200}.get(self.path, 200))
            self.end_headers()
            self.wfile.write(words.image(0).read_bytes())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", requests
        httpd.shutdown()


def test_urls_are_retried_and_time_out(words, server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    address, requests = server
    words.write(f"{address}/{name}\t{name}" for name in ("fine", "flaky", "gone"))
    loader = build_dataloader(config_for(words.section(url_timeout=0.3, url_retries=2), max_bad_ratio=1), "Eval")
    assert labels_of(loader) == ["fine", "flaky"]
    assert requests == {"/fine": 1, "/flaky": 3, "/gone": 1}
    assert loader.stats.left_out == {str(words.label_file): {"download failed": 1}}
    words.write([f"{address}/fine\tfine", f"{address}/slow\tslow"])
    with pytest.raises(StorageError, match=r"labels.txt:2: Cannot read .*/slow after 2 tries"):
        labels_in(config_for(words.section(url_timeout=0.3, url_retries=1), max_bad_ratio=1))


def test_a_label_quoted_by_a_spreadsheet_is_named(words, caplog):
    words.write([*words.lines, 'img/0.png\t"say ""so"""'])
    assert labels_in(config_for(words.section())) == words.labels
    assert "labels.txt:41: label quoted by a spreadsheet" in caplog.text
