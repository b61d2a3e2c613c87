"""Writing, checking, splitting and previewing the files from which PaddleOCR-VL is fine-tuned."""

import json
import re
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np
import pytest
from PIL import Image

from ppdata import build_dataloader
from ppdata.base.errors import BadSample
from ppdata.sources.vl.images import PixelLimits, count_tokens
from ppdata.sources.vl.prompts import formula_answer
from tests.helpers import DECODE, RESIZE, config_for, keep, noise

TABLE = "<fcel>A<lcel><nl><fcel>b<ecel><nl>"


def chat(answer="Hi", question="<image>OCR:", images=("0.png",), **keys):
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return {"messages": messages, "images": list(images), **keys}


def erniekit(answer="Hi", prompt="OCR:", image="0.png", index=0, tag="no_mask", **keys):
    return {
        "image_info": [{"matched_text_index": index, "image_url": image}],
        "text_info": [{"text": prompt, "tag": "mask"}, {"text": answer, "tag": tag}],
        **keys,
    }


def write(*entries, name="vl.jsonl", encoding="utf-8"):
    lines = [entry if isinstance(entry, str) else json.dumps(entry, ensure_ascii=False) for entry in entries]
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding)
    return name


def read(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def answers_in(path):
    return [tuple(message["content"] for message in entry["messages"]) for entry in read(path)]


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(10):
        cv2.imwrite(f"{number}.png", noise(48, 320, number))


# These counts are those of PaddleFormers 1.2.0.
@pytest.mark.parametrize(
    ("height", "width", "limits", "tokens"),
    [(48, 320, (), 155), (27, 1, (), 192), (3508, 2480, (), 1260), (3508, 2480, (147384, 2822400), 3550)],
)
def test_image_tokens(height, width, limits, tokens):
    assert count_tokens(height, width, PixelLimits(*limits)) == tokens


@pytest.mark.parametrize("size", [(10, 2010), (2010, 10), (41, 8000)])
def test_the_resize_refuses_a_thin_image_in_either_of_its_two_runs(size):
    with pytest.raises(BadSample, match="refuses"):
        count_tokens(*size, PixelLimits())


@pytest.mark.parametrize(("layout", "entry"), [("messages", chat), ("erniekit", erniekit)])
def test_words_go_there_and_back(run, layout, entry):
    Path("words.txt").write_text("0.png\t你好\n", "utf-8")
    run(f"convert words.txt vl --to paddleocr-vl --layout {layout}")
    assert read("vl/labels.jsonl") == [entry("你好")]
    assert Path("vl/0.png").read_bytes() == Path("0.png").read_bytes()
    run("convert vl/labels.jsonl back")
    assert Path("back/labels.txt").read_text("utf-8") == "0.png\t你好\n"


def test_a_single_file_points_to_the_images_from_its_own_folder(run):
    Path("1.png").rename("http.png")
    Path("words.txt").write_text("0.png\ta\nhttp.png\tb\n")
    run("convert words.txt here.jsonl")
    run("convert words.txt sub/there.jsonl")
    assert [entry["images"] for entry in read("here.jsonl")] == [["0.png"], ["./http.png"]]
    assert [entry["images"] for entry in read("sub/there.jsonl")] == [["../0.png"], ["../http.png"]]


def test_formulas_get_their_prompt_and_delimiters_and_lose_them_again(run):
    Path("math.txt").write_text("0.png\t\\frac{1}{2}\n1.png\t$$x^{2}$$\n2.png\t\\[ y \\]\n")
    assert "--task formula" in run("convert math.txt vl.jsonl")
    formulas = ["\\frac{1}{2}", "x^{2}", "y"]
    assert answers_in("vl.jsonl") == [("<image>Formula Recognition:", f"\\[{formula}\\]") for formula in formulas]
    run("convert vl.jsonl back.txt")
    assert [line.split("\t")[1] for line in Path("back.txt").read_text().splitlines()] == formulas
    run("convert math.txt text.jsonl --task ocr")
    assert answers_in("text.jsonl")[1] == ("<image>OCR:", "$$x^{2}$$")


@pytest.mark.parametrize(
    ("label", "answer"),
    [("$a$ or $b$", "$a$ or $b$"), ("\\(a\\), \\(b\\)", "\\(a\\), \\(b\\)"), ("$5\\$$", "\\[5\\$\\]")],
)
def test_only_a_single_formula_gets_new_delimiters(label, answer):
    assert formula_answer(label) == answer


def test_a_formula_dataset_needs_no_task(run_on_config):
    Path("train").mkdir()
    Path("0.png").rename("train/0.png")
    Path("train/caption.txt").write_text("0 a + b\n")
    config = config_for({"name": "FormulaDataSet", "data_dir": ".", "split": "train"})
    assert run_on_config("convert", config, "vl", "--to", "paddleocr-vl")[0] == 0
    assert answers_in("vl/labels.jsonl") == [("<image>Formula Recognition:", "\\[a + b\\]")]


def test_a_page_needs_crops(run):
    page = [{"transcription": "word", "points": [[0, 0], [90, 0], [90, 30], [0, 30]]}]
    Path("pages.txt").write_text(f"0.png\t{json.dumps(page)}\n")
    assert "Add --crops" in run("convert pages.txt vl --to paddleocr-vl", code=2)
    run("convert pages.txt vl --to paddleocr-vl --crops --augment 1")
    assert answers_in("vl/labels.jsonl") == [("<image>OCR:", "word")] * 2


def test_a_file_with_several_tasks_is_taken_apart_by_task(run):
    write(chat("text"), chat(TABLE, "<image>Table Recognition:", ["1.png"]))
    assert "--task table" in run("convert vl.jsonl all.txt", code=2)
    run("convert vl.jsonl texts.txt --task ocr")
    assert Path("texts.txt").read_text() == "0.png\ttext\n"
    run("convert vl.jsonl tables.jsonl --task table --to pubtab")
    (table,) = read("tables.jsonl")
    html = '<tbody><tr><td colspan="2"></td></tr><tr><td></td><td></td></tr></tbody>'
    assert "".join(table["html"]["structure"]["tokens"]) == html
    assert table["html"]["cells"] == [{"tokens": ["A"]}, {"tokens": ["b"]}, {"tokens": []}]
    assert "would lose" in run("convert tables.jsonl copy --to pubtab", code=2)
    run("convert tables.jsonl again.jsonl")
    assert read("again.jsonl") == read("vl.jsonl")[1:]


def test_the_samples_that_a_task_leaves_out_are_counted(run):
    formula = chat("x", "<image>Formula Recogniton:", ["1.png"])
    write(chat(), formula, chat(question="<image>0CR:", images=["2.png"]))
    output = run("convert vl.jsonl formulas.jsonl --task formula")
    assert "1 samples have another task's prompt" in output
    assert "1 samples have an unknown prompt" in output and "vl.jsonl:3: '0CR:'" in output
    assert answers_in("formulas.jsonl") == [("<image>Formula Recognition:", "\\[x\\]")]


def test_tables_from_otsl_fail_the_check_only_if_a_config_needs_their_boxes(run, check):
    write(chat(TABLE, "<image>Table Recognition:"))
    run("convert vl.jsonl tables.jsonl --to pubtab")
    result = check("tables.jsonl")
    assert result["clean"] and result["reasons"] == {"no cell has a box": "notice"}

    tags = read("tables.jsonl")[0]["html"]["structure"]["tokens"]
    Path("tags.txt").write_text("\n".join(dict.fromkeys(tags)), "utf-8")
    transforms = [DECODE, {"TableLabelEncode": {"max_text_length": 50}}, "TableBoxEncode"]
    dataset = {"name": "PubTabDataSet", "label_file_list": "tables.jsonl", "transforms": transforms}
    config = config_for(dataset, global_config={"character_dict_path": "tags.txt"})
    del config["Eval"]
    assert check(config)["reasons"] == {"no cell has a box": "lost"}


def test_a_zip_is_not_taken_for_a_text_in_another_encoding(run):
    with ZipFile("data.zip", "w") as archive:
        archive.write("0.png")
    assert "FormulaDataSet" in run("convert data.zip vl --to paddleocr-vl", code=2)


def test_every_real_table_goes_to_otsl_and_back(corpus, run):
    def essence(entry):
        html = "".join(entry["html"]["structure"]["tokens"])
        rows = [re.findall(r"<td[^>]*>", row) for row in html.split("<tr>")[1:]]
        spans = [[sorted(re.findall(r'(\w+)="(\d+)"', tag)) for tag in row] for row in rows]
        texts = ["".join(token for token in cell["tokens"] if len(token) == 1) for cell in entry["html"]["cells"]]
        return entry["filename"], spans, [text.strip() for text in texts]

    original = corpus / "table_pubtabnet" / "PubTabNet_Examples.jsonl"
    run(f"convert {original} vl --to paddleocr-vl")
    run("check vl/labels.jsonl")
    run("convert vl/labels.jsonl back --to pubtab")
    assert list(map(essence, read("back/labels.jsonl"))) == list(map(essence, read(original)))


@pytest.mark.parametrize("label", ["a <image> b", "<video>", " "])
def test_a_label_that_paddleformers_would_skip_is_not_written(run, label):
    Path("words.csv").write_text(f"path,text\n0.png,{label}\n1.png,good\n")
    run("convert words.csv vl.jsonl --skip-bad")
    assert answers_in("vl.jsonl") == [("<image>OCR:", "good")]


@pytest.mark.parametrize("kind", ["turned", "transparent", "16 bits"])
def test_an_image_that_paddleformers_would_misread_is_found_and_corrected(run, check, kind):
    meant = np.full((40, 90), 255, np.uint8)
    meant[:20, :30] = 0
    if kind == "turned":
        exif = Image.Exif()
        exif[274] = 3
        Image.fromarray(meant[::-1, ::-1]).save("0.png", exif=exif)
    elif kind == "transparent":
        Image.fromarray(np.dstack([meant, 255 - meant])).save("0.png")
    else:
        meant = meant // 2
        Image.fromarray(meant.astype(np.uint16) * 257).save("0.png")
    assert check(write(chat()))["reasons"] == {"the model sees another picture": "altered"}
    assert "Give a folder" in run("convert vl.jsonl other.jsonl", code=2)
    run("convert vl.jsonl vl --to paddleocr-vl")
    assert np.array_equal(Image.open("vl/0.png").convert("L"), meant)
    assert check("vl/labels.jsonl")["clean"]


MARKS = "image marks do not match the images"
BACKSLASH = "a backslash became a control character"


@pytest.mark.parametrize(
    ("entry", "reason", "effect"),
    [
        (chat(images=["absent.png"]), "missing image", "lost"),
        (chat(question="<image><image>OCR:", images=["0.png", "absent.png"]), "missing image", "lost"),
        (chat(question="OCR:"), MARKS, "lost"),
        (chat(images=["0.png", "1.png"]), MARKS, "lost"),
        (chat(images=[], image="0.png"), MARKS, "lost"),
        (json.dumps(chat()).replace('"images"', '"image"'), "malformed line", "lost"),
        (chat("\frac{a}{b}"), BACKSLASH, "altered"),
        (chat("a \times b", question="<image>Formula Recognition:"), BACKSLASH, "altered"),
        (chat("<table><tr><td>a</td></tr></table>"), "table under another task's prompt", "altered"),
        (erniekit("<fcel>a<fcell>b<nl>", "Table Recognition:"), "malformed table", "altered"),
        (erniekit("<ched>a<nl><fcel>b<nl>", "Table Recognition:"), "malformed table", "altered"),
        (erniekit(prompt="<image>OCR:"), MARKS, "lost"),
        (chat(question="OCR:", images=[]), "no image", "lost"),
        (chat(""), "empty label", "lost"),
        (chat(7), "malformed line", "lost"),
        (chat(question=[{"type": "image"}]), "malformed line", "lost"),
        (chat(score=float("nan")), "malformed line", "lost"),
        (json.dumps(chat("\ud83d")), "malformed line", "lost"),
        (json.dumps(chat()) + ",", "malformed line", "lost"),
        (chat(label=3), "the key `label` turns the answer off", "lost"),
        (erniekit(tag="mask"), "malformed line", "lost"),
        (erniekit(tag="nomask"), "malformed line", "lost"),
        (erniekit(index=2), "malformed line", "lost"),
        (erniekit(text="Hi"), "malformed line", "lost"),
        (chat(question="<image>Read the receipt."), "unknown prompt", "notice"),
        (chat(question="<image>OCR："), "misspelled prompt", "altered"),
        (chat(question="<image>Label Recognition:"), "unknown prompt", "notice"),
        (chat(question="<image>Seal Recognition 2:"), "unknown prompt", "notice"),
        (chat(question="<image>Seal Recogniton:"), "misspelled prompt", "altered"),
        (erniekit(index=1), "misspelled prompt", "altered"),
        (chat(TABLE), "table under another task's prompt", "altered"),
        (erniekit(TABLE + "<fcel>c<nl>", "Table Recognition:"), "table is not rectangular", "altered"),
        (erniekit("<table></table>", "Table Recognition:"), "table is not in OTSL", "altered"),
        (chat(images=["thin.png"]), "the model's resize refuses the image", "lost"),
    ],
)
def test_check_finds_each_fault_on_its_line(check, entry, reason, effect):
    cv2.imwrite("thin.png", noise(4, 900, 0))
    good = erniekit("Ok", image="9.png") if "text_info" in entry else chat("Ok", images=["9.png"])
    result = check(write(good, "", entry))
    assert result["reasons"] == {reason: effect}
    assert result["problems"][0]["location"].endswith("vl.jsonl:3")


def test_check_gives_the_tokens_of_each_sample(check):
    name = write(chat('[{"points": 1}]'), chat(question="<image><image>OCR:", images=["1.png", "2.png"]))
    result = check(name)
    assert result["clean"]
    assert list(result["summary"]["Data"]["image_tokens_by_sample"].values()) == [155, 310]
    section = {"name": "PaddleOCRVLDataSet", "label_file_list": name, "min_pixels": 784}
    summary = check({"Train": {"dataset": section, "loader": {"batch_size_per_card": 1}}})["summary"]["Train"]
    assert list(summary["image_tokens_by_sample"].values()) == [22, 44]


def test_check_finds_what_stops_paddleformers_in_a_whole_file(check, run):
    Path("img").mkdir()
    Path("1.png").rename("img/1.png")
    write(chat(), erniekit("Ho", image="img/1.png"), name="mixed.jsonl")
    assert list(check("mixed.jsonl")["reasons"]) == ["PaddleFormers reads only one layout in a file"]
    write(chat(images=["C:\\data\\img\\1.png"]), encoding="utf-8-sig")
    reasons = {"PaddleFormers reads only plain UTF-8", "PaddleFormers would not find the images"}
    assert set(check("vl.jsonl", "--strip-prefix", "C:\\data", "--write-clean", "clean.jsonl")["reasons"]) == reasons
    assert read("clean.jsonl") == [chat(images=["img/1.png"])]
    Path("list.json").write_text(json.dumps([chat()], indent=1))
    assert "on a line of its own" in run("check list.json", code=2)


@pytest.mark.parametrize(("folder", "prefix"), [(".", ""), ("parts", "../")])
def test_split_keeps_the_lines_and_leads_to_their_images(run, folder, prefix):
    write(*[chat(f"w{number}", images=[f"{number}.png"], id=number) for number in range(10)])
    run(f"split vl.jsonl --out {folder}")
    entries = [entry for part in ("train", "val", "test") for entry in read(f"{folder}/{part}.jsonl")]
    expected = [chat(f"w{number}", images=[f"{prefix}{number}.png"], id=number) for number in range(10)]
    assert sorted(entries, key=lambda entry: entry["id"]) == expected


def test_preview_takes_a_bare_file(run):
    assert "vl.jsonl:1: 'Hi'" in run(f"preview {write(erniekit())}")
    assert Path("preview.png").is_file()


def test_a_mix_loads_both_layouts_and_leaves_out_a_line_with_two_images(start):
    two_images = chat("both", "<image><image>OCR:", ["1.png", "2.png"])
    names = [write(chat("a"), two_images, name="a.jsonl"), write(erniekit("b", "Spotting:"), name="b.jsonl")]
    transforms = [DECODE, RESIZE, keep("image", "prompt", "label")]
    datasets = [{"name": "PaddleOCRVLDataSet", "label_file_list": name, "batch_ratio": 1} for name in names]
    mix = {"name": "BalancedDataSet", "datasets": datasets, "transforms": transforms}
    config = config_for(mix, batch_size_per_card=2, max_bad_ratio=1, num_workers=1)
    with build_dataloader(config, "Train", tensors="numpy") as loader:
        pairs = {pair for _, prompts, labels in loader for pair in zip(prompts, labels, strict=True)}
    assert pairs == {("OCR:", "a"), ("Spotting:", "b")}
