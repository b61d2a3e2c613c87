"""The `sampler` section."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveInt

from ppdata.base.errors import ConfigError, suggest
from ppdata.base.options import OneOrMore, as_mapping, options, parse_section
from ppdata.base.surroundings import Surroundings
from ppdata.sampling.schedule import Scale

_Pair = Annotated[
    tuple[PositiveInt, PositiveInt], BeforeValidator(lambda value: (value, value) if isinstance(value, int) else value)
]


@options
class MultiScaleSampler:
    """Batches of several shapes, each [width, height]. Unless `fix_bs`, sizes keep the first batch's pixel count."""

    name: Literal["MultiScaleSampler"] = "MultiScaleSampler"
    scales: OneOrMore[_Pair]
    first_bs: PositiveInt = 128
    fix_bs: bool = True
    divided_factor: _Pair = (8, 16)
    is_training: bool = True
    max_w: PositiveInt = 480
    ratio_wh: Any = None  # PaddleOCR takes these two, and they change nothing there either
    seed: Any = None

    def __post_init__(self) -> None:
        for width, height in self.scales:
            if width < self.divided_factor[0] or height < self.divided_factor[1]:
                raise ValueError(f"the scale {[width, height]} is below divided_factor, {list(self.divided_factor)}.")

    def batch_scales(self, training: bool) -> list[Scale]:
        first_width, first_height = self.scales[0]
        if not (training and self.is_training):
            return [Scale(self.first_bs, (first_height, first_width))]
        width_step, height_step = self.divided_factor
        shapes = [(height - height % height_step, width - width % width_step) for width, height in self.scales]
        pixels = first_width * first_height * self.first_bs
        return [Scale(self.first_bs if self.fix_bs else max(1, pixels // (h * w)), (h, w)) for h, w in shapes]


@options
class PixelBudgetSampler:
    """Batches of images of similar area, with the largest area times the count within `max_pixels`."""

    name: str = "PixelBudgetSampler"
    max_pixels: PositiveInt = 350_000
    max_tokens: PositiveInt = 200
    max_padded_area: PositiveInt | None = None  # under DyMaskCollator, 1600 x 320


Sampler = MultiScaleSampler | PixelBudgetSampler
_SAMPLERS: dict[str, type[Sampler]] = {kind.__name__: kind for kind in (MultiScaleSampler, PixelBudgetSampler)}


def create_sampler(section: object, where: str, surroundings: Surroundings) -> Sampler | None:
    if not section:
        return None
    name = str(as_mapping(section, where).get("name", "MultiScaleSampler"))
    if name not in _SAMPLERS:
        raise ConfigError(f"{where}.name: unknown sampler {name!r}. {suggest(name, _SAMPLERS)}")
    return parse_section(_SAMPLERS[name], section, where, surroundings)


def first_shape_of(sampler: Sampler | None, is_training: bool) -> tuple[int, int] | None:
    """The (height, width) of a multi-scale sampler's first scale. None if the sampler chooses no shapes."""
    return sampler.batch_scales(is_training)[0].shape if isinstance(sampler, MultiScaleSampler) else None
