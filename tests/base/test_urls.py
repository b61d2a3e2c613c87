import pytest

from ppdata import BadSample, ConfigError, LMDBDataSet
from ppdata.base.urls import Url, without_secrets


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Cannot read https://host/a.png?Expires=1&Signature=x%2F.", "Cannot read https://host/a.png?***."),
        ("'https://host/a?sig=x=' and ftp://me:p@ss@host/b", "'https://host/a?***' and ftp://***@host/b"),
        ("s3://KEY:se/cret@bucket/a", "s3://***@bucket/a"),
        ("Max retries exceeded with url: /a?sig=x (Caused", "Max retries exceeded with url: /a?*** (Caused"),
        ("https://host/a.tar?***:12", "https://host/a.tar?***:12"),
        ("http://host:9000/img/a@2x.png", "http://host:9000/img/a@2x.png"),
        ("Is a/b?c=d a label of me@host?", "Is a/b?c=d a label of me@host?"),
    ],
)
def test_secrets_are_hidden(text, shown):
    assert without_secrets(text) == shown
    assert str(ConfigError(text)) == BadSample("reason", text).detail == shown


def test_the_query_of_a_folder_stays_at_the_end():
    url = Url("https://host/set/?sig=x") / "a #1.png"
    assert url.address == "https://host/set/a%20%231.png?sig=x" and "sig" not in f"{url} {url!r}"


def test_a_setting_that_needs_a_local_path_says_so():
    with pytest.raises(ConfigError, match="needs a local path"):
        LMDBDataSet({"data_dir": "s3://bucket/lmdb"})
