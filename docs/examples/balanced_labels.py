"""A sampler that shows rare labels more often."""

from collections import Counter

from ppdata import options, register_sampler


@register_sampler
@options
class BalancedLabels:
    strength: float = 1.0  # with 1, all labels are equally likely; with 0, all samples are

    def prepare(self, dataset):
        labels = [dataset.label(index) for index in range(len(dataset))]
        counts = Counter(labels)
        # A label that cannot be read is None. With the weight 0, its sample is never drawn.
        self.weights = [0 if label is None else 1 / counts[label] ** self.strength for label in labels]

    def order(self, dataset, epoch, rng):
        return rng.choices(range(len(dataset)), self.weights, k=len(dataset))
