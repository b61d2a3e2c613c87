"""The label encoder for a classifier that tells which way up a text line is."""

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import Operator


@register_operator.add_built_in
@options
class ClsLabelEncode(Operator):
    """Replace the name of a class by its number.

    Classes are numbered from 0. With label_list ["0", "180"], the label "180" becomes 1.
    Spaces around a label are ignored. A label that is not in the list makes a bad sample.

    Reads: label (str).
    Writes: label (int).

    Settings:
        label_list: the names of the classes, in the order of the model's outputs.
    """

    needs = ("label",)

    label_list: OneOrMore[str | int]

    def __post_init__(self) -> None:
        # YAML reads 180 as a number, but a label file gives the text "180".
        self.class_names = [str(name) for name in self.label_list]

    def apply(self, sample: Sample, context: Context) -> Sample:
        label = sample["label"]
        if label not in self.class_names:
            label = str(label).strip()
        if label not in self.class_names:
            raise BadSample(
                "unknown class", f"{label!r:.80} is not in {self.class_names}", "Add it to Global.label_list."
            )
        sample["label"] = self.class_names.index(label)
        return sample
