"""Against a real S3 server."""

import json
import shutil
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from ppdata import ConfigError, DataError, StorageError, TarDataSet
from ppdata.commands import main
from ppdata.sources.storage import retries
from tests.helpers import Words, labels_of
from tests.s3_server import SECRET_KEY
from tests.shards.helpers import contents_of, labels_from, loader_for, write_shards, write_tar

both_formats = pytest.mark.parametrize("format", ["tar", "parquet"])


@pytest.fixture(autouse=True)
def short_pauses(s3, monkeypatch):
    import s3fs

    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 0.002)
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)  # so that faults reach our own code
    yield
    s3.proxy.reset()
    for thread in threading.enumerate():
        if thread.name == "ppdata-fetch":
            thread.join()


def local_and_remote(s3, words, tmp_path, format="tar", **keys):
    local = write_shards(words, tmp_path / "shards", format) | keys
    return local, local | {"data_dir": s3.upload(tmp_path / "shards")}


def epoch_of(section, **keywords):
    with loader_for(section, **keywords) as loader:
        return contents_of(loader)


@both_formats
def test_workers_give_the_batches_of_local_shards(s3, words, tmp_path, format, start):
    local, remote = local_and_remote(s3, words, tmp_path, format)
    assert epoch_of(remote, num_workers=2) == epoch_of(local)
    stored = sum(path.stat().st_size for path in (tmp_path / "shards").glob(f"*.{format}"))
    footers = stored if format == "parquet" else 0  # these files are shorter than the first read of a footer
    assert s3.proxy.bytes_sent(f".{format}") - footers <= stored


def test_a_second_run_fetches_no_piece(s3, words, tmp_path):
    _, remote = local_and_remote(s3, words, tmp_path)
    first = epoch_of(remote)
    s3.proxy.fail("deny", matching=".tar")
    assert epoch_of(remote) == first


def test_a_rank_fetches_only_its_share(s3, words, tmp_path):
    _, remote = local_and_remote(s3, words, tmp_path, shuffle_window=5)
    # Rank 0 has 14 samples, so it ends 4 samples inside the third window. It must not fetch all of that.
    assert len(labels_from(remote, "Train", rank=0, world_size=3, batch_size_per_card=2)) == 14
    assert len([path for _, path, _ in s3.proxy.requests if path.endswith(".tar")]) == 14


def test_the_cache_stays_within_its_size(s3, tmp_path):
    words = Words(tmp_path / "words", 64)
    local, remote = local_and_remote(s3, words, tmp_path, shuffle_window=4, cache_mb=0.07)
    batches = []
    for batch in loader_for(remote, batch_size_per_card=2):
        batches += contents_of([batch])
        pieces = list((tmp_path / "cache").glob("*/pieces/*"))
        assert len(pieces) <= 0.07 * 2**20 / words.image(0).stat().st_size
    assert batches == epoch_of(local, batch_size_per_card=2)


def test_a_cache_that_is_too_small_is_refused(s3, words, tmp_path):
    _, remote = local_and_remote(s3, words, tmp_path, cache_mb=0.05)
    with pytest.raises(ConfigError, match=r"cache_mb: 0.05 is too small.*Raise it to 1,"):
        loader_for(remote)


@pytest.mark.parametrize("fault", ["throttle", "error", "drop", "cut", "hang"])
@pytest.mark.parametrize("format", ["tar", "parquet"])
def test_passing_faults_give_the_same_batches(s3, tmp_path, format, fault):
    local, remote = local_and_remote(s3, Words(tmp_path / "words", 12), tmp_path, format, url_timeout=0.3)
    loader = loader_for(remote | {"url_retries": 12})
    s3.proxy.fail(fault, times=4)
    assert contents_of(loader) == epoch_of(local)
    assert s3.proxy.faults_done == 4 and not loader.stats.left_out


@pytest.mark.parametrize("fault", ["throttle", "cut", "drop"])
def test_a_spoiled_listing_is_asked_for_again(s3, words, tmp_path, fault):
    _, remote = local_and_remote(s3, words, tmp_path)
    s3.proxy.fail(fault, times=3, matching="list-type")
    assert len(TarDataSet(remote)) == 40 and s3.proxy.faults_done == 3


@pytest.mark.slow
def test_a_restarted_server(s3, words, tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 0.25)
    local, remote = local_and_remote(s3, words, tmp_path, url_retries=12)
    loader = loader_for(remote)
    s3.stop()
    with ThreadPoolExecutor() as executor:
        restart = executor.submit(s3.start)
        assert contents_of(loader) == epoch_of(local)
        restart.result()


@pytest.mark.parametrize(("fault", "message"), [("drop", "after 3 tries"), ("deny", "was denied")])
def test_a_lasting_fault_is_an_error_and_the_run_resumes(s3, words, tmp_path, fault, message):
    local, remote = local_and_remote(s3, words, tmp_path, shuffle_window=4, url_retries=2)
    with loader_for(remote, batch_size_per_card=2, num_workers=1) as loader:
        batches = contents_of(islice(loader, 2))
        state = loader.state_dict()
    s3.proxy.fail(fault, matching=".tar")
    with loader_for(remote, batch_size_per_card=2, num_workers=1) as loader:
        loader.set_state_dict(state)
        with pytest.raises(StorageError, match=message) as caught:
            for batch in loader:
                batches += contents_of([batch])
        assert not loader.stats.left_out and SECRET_KEY not in str(caught.value)
        state = loader.state_dict()
    s3.proxy.reset()
    resumed = loader_for(remote, batch_size_per_card=2)
    resumed.set_state_dict(state)
    assert batches + contents_of(resumed) == epoch_of(local, batch_size_per_card=2)


@both_formats
@pytest.mark.parametrize("change", ["one byte", "shortened", "removed"])
def test_a_changed_shard_is_an_error(s3, words, tmp_path, format, change):
    _, remote = local_and_remote(s3, words, tmp_path, format)
    loader = loader_for(remote)
    name = f"shard-000001.{format}"
    content = bytearray((tmp_path / "shards" / name).read_bytes())
    content[1000] ^= 1
    if change == "removed":
        s3.delete(f"{remote['data_dir']}/{name}")
    else:
        s3.put(f"{remote['data_dir']}/{name}", bytes(content if change == "one byte" else content[:2000]))
    with pytest.raises(StorageError, match=rf"{name} was changed"):
        list(loader)


@pytest.mark.slow
def test_a_listing_of_over_1000_objects_is_whole(s3, words, tmp_path):
    for number in range(3):
        write_tar(tmp_path / "shards" / f"z{number}.tar", [("a.png", b"image"), ("a.txt", b"%d" % number)])
    url = s3.upload(tmp_path / "shards")
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda number: s3.put(f"{url}/note-{number}.md", b""), range(1001)))
    for data_dir in (url, f"{url}/z*.tar"):
        assert [sample["label"] for sample in TarDataSet({"data_dir": data_dir})] == ["0", "1", "2"]
    assert any("continuation-token" in path for _, path, _ in s3.proxy.requests)


def test_shards_without_an_index_are_scanned_once(s3, words, tmp_path):
    section = write_shards(words, tmp_path / "shards", "tar")
    for path in (tmp_path / "shards").glob("*.ppindex"):
        path.unlink()
    section["data_dir"] = s3.upload(tmp_path / "shards")
    assert labels_from(section) == words.labels
    s3.proxy.fail("deny", matching=".tar")
    assert labels_from(section) == words.labels


def test_a_wrong_url_and_a_denied_listing(s3, words, tmp_path):
    _, remote = local_and_remote(s3, words, tmp_path)
    with pytest.raises(DataError, match="There is no s3://data/nowhere"):
        TarDataSet({"data_dir": "s3://data/nowhere"})
    s3.proxy.fail("deny")
    with pytest.raises(StorageError, match="was denied"):
        TarDataSet(remote)


@pytest.mark.parametrize("start_of_url", ["KEY:hush@", "KEY:hush/hush@", "KEY:12/hush@", "hush@", "127.0.0.1:9000/"])
def test_keys_or_a_server_in_an_s3_url_are_refused_and_not_shown(start_of_url):
    with pytest.raises(ConfigError, match="Write it as s3://bucket/path") as caught:
        TarDataSet({"data_dir": f"s3://{start_of_url}data/shards"})
    assert "hush" not in str(caught.value)


def test_a_malformed_bucket_is_no_outage():
    with pytest.raises(ConfigError, match="Invalid bucket name"):
        TarDataSet({"data_dir": "s3://my bucket/shards"})


def test_a_command_explains_a_folder_that_is_not_one_set_of_shards(s3, words, capsys):
    url = s3.upload(words.folder)
    assert main(["dict", url, "--out", str(words.folder / "new.txt")]) == 2
    assert "is a folder with no shards" in capsys.readouterr().err
    s3.put(f"{url}/labels", words.label_file.read_bytes())
    assert not main(["convert", f"{url}/labels", str(words.folder.parent / "copy_of_url"), "--to", "tar"])


def test_label_files_and_images(s3, words, start):
    words.write([*words.lines[:8], "./img/../img/8.png\tw8", "img/none.png\tx", "img/empty.png\tx"])
    (words.folder / "img" / "empty.png").touch()
    url = s3.upload(words.folder)
    section = {"name": "SimpleDataSet", "label_file_list": f"{url}/labels.txt"}
    s3.proxy.fail("cut", times=2, matching="labels.txt")
    s3.proxy.fail("throttle", times=2, matching="3.png")
    with loader_for(section, "Eval", num_workers=1, max_bad_ratio=1) as loader:
        assert labels_of(loader) == words.labels[:9]
        assert loader.stats.left_out == {f"{url}/labels.txt": {"missing image": 1, "unreadable image": 1}}
    s3.proxy.fail("error", matching="3.png")
    with pytest.raises(StorageError, match=r"labels.txt:4: Cannot read .*3.png after 2 tries"):
        labels_from(section | {"url_retries": 1}, max_bad_ratio=1)


@both_formats
def test_signed_urls_of_shards_work_and_stay_secret(s3, words, tmp_path, format, caplog):
    _, remote = local_and_remote(s3, words, tmp_path, format, url_retries=1)
    names = sorted(path.name for path in (tmp_path / "shards").glob(f"*.{format}"))
    remote["data_dir"] = [s3.signed_url(f"{remote['data_dir']}/{name}") for name in names]
    loader = loader_for(remote, "Eval")
    assert labels_of(loader) == words.labels
    shown = [json.dumps(loader.state_dict()), loader.dataset.records.locate(0)]
    for fault in ("error", "deny", "drop"):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        s3.proxy.reset()
        s3.proxy.fail(fault)
        with pytest.raises(StorageError) as caught:
            labels_from(remote)
        shown += traceback.format_exception(caught.value)
    assert "Signature" not in "".join([*shown, caplog.text])


def test_signed_urls_in_a_label_file_stay_secret(s3, words, caplog, capsys):
    url = s3.upload(words.folder)
    links = [s3.signed_url(f"{url}/img/{name}.png") for name in (0, 0, "none", 1)]
    s3.put(f"{url}/signed.txt", f"{links[0]}\ta\n{links[1]}\tb\n{links[2]}\tc\n{links[3]}\td\te\n".encode())
    label_file = s3.signed_url(f"{url}/signed.txt")
    section = {"name": "SimpleDataSet", "label_file_list": label_file}
    assert labels_from(section, max_bad_ratio=1) == ["a", "b"]
    main(["check", label_file, "--json", "--html", str(words.folder / "report.html")])
    output = capsys.readouterr()
    shown = caplog.text + output.out + output.err + (words.folder / "report.html").read_text("utf-8")
    assert "img/none.png?***" in shown and "Signature" not in shown


@both_formats
def test_commands_take_a_url(s3, words, tmp_path, format, capsys):
    _, remote = local_and_remote(s3, words, tmp_path, format)
    assert not main(["convert", remote["data_dir"], str(tmp_path / "back")])
    assert labels_from({"name": "SimpleDataSet", "label_file_list": tmp_path / "back/labels.txt"}) == words.labels
