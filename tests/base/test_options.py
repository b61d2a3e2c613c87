"""`@options` and the registries, as a user meets them."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

from ppdata import ConfigError, options
from ppdata.base.options import option_names, parse, parse_section
from ppdata.base.registry import Registry
from ppdata.base.surroundings import Surroundings


class Palette:
    pass


@options
class Settings:
    table: ClassVar[dict[str, int]] = {"a": 1}
    table_with_text_annotation: "ClassVar[list[int]]" = [1]  # noqa: RUF012

    angles: list[int] = [0, 90]  # noqa: RUF012
    ranges: dict[str, list[int]] = {"x": [1]}  # noqa: RUF012
    mean: np.ndarray = np.zeros(3)
    palette: Palette | None = None
    folder: Path = Path("fonts")


def test_each_instance_gets_a_copy_of_a_mutable_default():
    changed = Settings()
    changed.angles.append(180)
    changed.ranges["x"].append(2)
    changed.mean[0] = 1
    fresh = Settings()
    assert fresh.angles == [0, 90]
    assert fresh.ranges == {"x": [1]}
    assert not fresh.mean.any()


def test_class_variables_are_not_settings():
    assert option_names(Settings) == ["angles", "ranges", "mean", "palette", "folder"]
    assert Settings.table == {"a": 1}
    assert Settings.table_with_text_annotation == [1]


def test_a_field_of_an_unknown_type_takes_only_an_instance_of_it():
    palette = Palette()
    assert Settings(palette=palette).palette is palette
    with pytest.raises(ConfigError, match=r"Mine\.palette: .*instance of Palette, but it is 'red'"):
        parse(Settings, {"palette": "red"}, "Mine")


def test_a_wrong_value_gives_way_to_a_mutable_default_under_paddleocrs_script(caplog):
    settings = parse_section(Settings, {"angles": "wide"}, "Mine", Surroundings(is_strict=False))
    assert settings.angles == [0, 90]
    assert "The default of angles is used" in caplog.text


def test_an_init_that_would_never_run_is_refused():
    class WithInit:
        def __init__(self):
            self.is_ready = True

    with pytest.raises(TypeError, match="__post_init__"):
        options(WithInit)


@pytest.mark.parametrize("kind", ["operator", "dataset", "sampler"])
def test_a_registry_takes_a_class_with_or_without_a_name(kind):
    register = Registry(kind)
    assert register(Palette) is Palette
    assert register("Colors")(Palette) is Palette
    assert register()(Settings) is Settings
    assert register.registered == {"Palette": Palette, "Colors": Palette, "Settings": Settings}
    with pytest.raises(ConfigError, match=f"unknown {kind} 'Color'. Did you mean 'Colors'.*@register_{kind}"):
        register.find("Color", "Train", {}, checkout=None)
