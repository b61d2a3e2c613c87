"""The `sampler` section of a config: ppdata's samplers, a user's, and a checkout's."""

import inspect
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveInt

from ppdata.base.errors import ConfigError, UnknownKey, suggest
from ppdata.base.options import OneOrMore, as_mapping, has_options, option_names, options, parse, parse_section
from ppdata.base.registry import register_sampler
from ppdata.base.surroundings import Surroundings
from ppdata.sampling.rare_characters import RareCharacterSampler
from ppdata.sampling.schedule import Scale


def _number_as_pair(value: object) -> object:
    return (value, value) if isinstance(value, int) else value


_WidthAndHeight = Annotated[tuple[PositiveInt, PositiveInt], BeforeValidator(_number_as_pair)]


@register_sampler.add_built_in
@options
class MultiScaleSampler:
    """Gives each training batch one of several image shapes.

    Take the scales [[320, 32], [320, 64]] and first_bs 128. Half of the batches are then 32 high, and have 128 lines.
    The others are 64 high. They have 128 lines too, or 64 lines if fix_bs is false.

    Settings:
        scales: a list of [width, height], in pixels. Outside training, only the first is used.
        first_bs: the batch size at the first scale.
        fix_bs: whether all scales have that batch size. If not, all batches have about as many pixels as the first.
        divided_factor: in training, widths and heights are rounded down to multiples of these two numbers.
        is_training: if false, `Train` also uses only the first scale.
        max_w: under ds_width, the width that limits a batch, in pixels.
        ratio_wh: changes nothing, as in PaddleOCR.
        seed: changes nothing, as in PaddleOCR.
    """

    name: Literal["MultiScaleSampler"] = "MultiScaleSampler"
    scales: OneOrMore[_WidthAndHeight]
    first_bs: PositiveInt = 128
    fix_bs: bool = True
    divided_factor: _WidthAndHeight = (8, 16)
    is_training: bool = True
    max_w: PositiveInt = 480
    ratio_wh: Any = None
    seed: Any = None

    def __post_init__(self) -> None:
        min_width, min_height = self.divided_factor
        for width, height in self.scales:
            if width < min_width or height < min_height:
                raise ValueError(
                    f"the scale {[width, height]} is below divided_factor, {list(self.divided_factor)}. "
                    "Raise the scale, or lower divided_factor."
                )

    def batch_scales(self, training: bool) -> list[Scale]:
        first_width, first_height = self.scales[0]
        if not (training and self.is_training):
            return [Scale(self.first_bs, (first_height, first_width))]
        width_step, height_step = self.divided_factor
        pixels_per_batch = first_width * first_height * self.first_bs
        scales = []
        for width, height in self.scales:
            width -= width % width_step
            height -= height % height_step
            batch_size = self.first_bs if self.fix_bs else max(1, pixels_per_batch // (height * width))
            scales.append(Scale(batch_size, (height, width)))
        return scales


@register_sampler.add_built_in
@options
class PixelBudgetSampler:
    """Makes batches of images that have similar areas. The larger the images are, the fewer a batch has.

    With max_pixels 350,000, a batch has at most 35 images of 100 x 100 pixels, or 8 images of 200 x 200.
    The loader's batch size is a limit too.

    Settings:
        max_pixels: the limit for a batch's largest area times its number of images. Training leaves out a larger image.
        max_tokens: training leaves out a sample whose label has more tokens.
        max_padded_area: the limit for one padded image, in pixels. Under DyMaskCollator, the default is 1600 x 320.
    """

    name: str = "PixelBudgetSampler"
    max_pixels: PositiveInt = 350_000
    max_tokens: PositiveInt = 200
    max_padded_area: PositiveInt | None = None


@dataclass
class UserSampler:
    """A section that names a class with `@register_sampler`. Such a class looks like this:

        @register_sampler
        class Backwards:
            def order(self, dataset, epoch, rng):
                return range(len(dataset) - 1, -1, -1)

    `order` returns the indices of one epoch. They may repeat or leave out samples, but each epoch must have equally
    many. `dataset` is a `DatasetView`, and `rng` is a `random.Random`. The class may also have `prepare(dataset)`,
    which runs once, in the main process. Its settings are `@options` fields or the keywords of its constructor.
    """

    name: str
    cls: type
    settings: dict[str, Any]
    multi_scale: MultiScaleSampler | None  # if the section also has `scales`
    where: str

    def create_instance(self) -> Any:
        settings = deepcopy(self.settings)
        if has_options(self.cls):
            return parse(self.cls, settings, self.where)
        try:
            inspect.signature(self.cls).bind(**settings)
        except TypeError as error:
            raise ConfigError(f"{self.where}: {self.name}: {error}.") from None
        return self.cls(**settings)


@dataclass
class CheckoutSampler:
    """A section that names a changed or a new batch sampler of a PaddleOCR checkout. `CheckoutPlan` runs it."""

    name: str
    cls: type
    settings: dict[str, Any]

    def create_instance(self, dataset: object) -> Any:
        return self.cls(dataset, **deepcopy(self.settings))


Sampler = MultiScaleSampler | PixelBudgetSampler | UserSampler | CheckoutSampler

_MULTI_SCALE_KEYS = [key for key in option_names(MultiScaleSampler) if key != "name"]


def create_sampler(section: object, where: str, surroundings: Surroundings) -> Sampler | None:
    """A user's sampler takes precedence over ours of the same name."""
    if not section:
        return None
    settings = as_mapping(section, where)
    name = str(settings.pop("name", "MultiScaleSampler"))
    if cls := find_sampler_with_order(name):
        return _create_user_sampler(name, cls, settings, where, surroundings)
    if name not in register_sampler.built_in:
        known = [*register_sampler.built_in, *register_sampler.registered]
        raise ConfigError(
            f"{where}.name: unknown sampler {name!r}. {suggest(name, known)} "
            "To add your own, use @register_sampler and list its file in Global.plugins."
        )
    return parse_section(register_sampler.built_in[name], section, where, surroundings)


def find_sampler_with_order(name: str) -> type | None:
    """A user's sampler, or one of ours that is written in the same way."""
    if name in register_sampler.registered:
        return register_sampler.registered[name]
    return RareCharacterSampler if name == RareCharacterSampler.__name__ else None


def multi_scale_of(sampler: Sampler | None) -> MultiScaleSampler | None:
    """The sampler's multi-scale settings. None if it does not choose the shapes of batches."""
    if isinstance(sampler, UserSampler):
        return sampler.multi_scale
    return sampler if isinstance(sampler, MultiScaleSampler) else None


def first_shape_of(sampler: Sampler | None, is_training: bool) -> tuple[int, int] | None:
    """The (height, width) of the sampler's first scale. None if it does not choose the shapes of batches."""
    multi_scale = multi_scale_of(sampler)
    if multi_scale is None:
        return None
    return multi_scale.batch_scales(is_training)[0].shape


def _create_user_sampler(
    name: str, cls: type, section: dict[str, Any], where: str, surroundings: Surroundings
) -> UserSampler:
    """Divide the section's keys between the user's class and `MultiScaleSampler`. Both get a key that both have."""
    if not isinstance(cls, type) or not callable(getattr(cls, "order", None)):
        raise ConfigError(
            f"{where}.name: {name} must be a class with the method `order(self, dataset, epoch, rng)`, "
            "which returns the indices of one epoch."
        )
    multi_scale = None
    if "scales" in section:
        multi_scale_section = {key: value for key, value in section.items() if key in _MULTI_SCALE_KEYS}
        multi_scale = parse_section(MultiScaleSampler, multi_scale_section, where, surroundings)

    declared_keys, takes_any_key = _keys_of_constructor(cls)
    settings = {}
    for key, value in section.items():
        if key in declared_keys:
            settings[key] = value
        elif key in _MULTI_SCALE_KEYS and multi_scale is not None:
            continue
        elif takes_any_key:
            settings[key] = value
        elif key in _MULTI_SCALE_KEYS:
            raise UnknownKey(f"{where}.{key}: {name} has no such setting. For multi-scale batches, also set `scales`.")
        else:
            known = [*declared_keys, *_MULTI_SCALE_KEYS]
            raise UnknownKey(f"{where}.{key}: unknown key. {suggest(key, known)}")
    return UserSampler(name, cls, settings, multi_scale, where)


def _keys_of_constructor(cls: type) -> tuple[list[str], bool]:
    """The keywords that the class declares, and whether it also takes any other, as with `**kwargs`."""
    if has_options(cls):
        return option_names(cls), False
    declared_keys = []
    takes_any_key = False
    for parameter in inspect.signature(cls).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            takes_any_key = True
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            declared_keys.append(parameter.name)
    return declared_keys, takes_any_key
