import os

import pytest

from ppdata.sources.storage.images import ImageStore


@pytest.mark.parametrize(
    ("prefix", "name", "path"),
    [
        ("C:\\data", "C:\\data2\\x.jpg", "C:/data2/x.jpg"),
        ("/mnt/data", "/mnt/data_old/x.jpg", "/mnt/data_old/x.jpg"),
        ("C:\\data", "C:\\data\\x.jpg", "{folder}x.jpg"),
        ("C:\\data\\", "C:\\data\\a\\x.jpg", "{folder}a/x.jpg"),
        ("/", "/a/x.jpg", "{folder}a/x.jpg"),
    ],
)
def test_only_whole_folder_names_are_removed(tmp_path, prefix, name, path):
    expected = path.format(folder=f"{tmp_path}/").replace("/", os.sep)
    assert ImageStore(tmp_path, prefix).path_of(name) == expected
