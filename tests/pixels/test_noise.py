import numpy as np
import pytest

from ppdata.pixels.kernels.noise import add_poisson


@pytest.mark.parametrize("mean", [1, 19])
def test_poisson_noise_has_its_mean_and_variance_and_follows_its_seed(mean):
    image = np.full((100, 200, 3), 100, np.uint8)
    noisy = add_poisson(image, mean, seed=1)
    assert noisy.mean() - 100 == pytest.approx(mean, rel=0.03)
    assert noisy.var() == pytest.approx(mean, rel=0.05)
    assert np.array_equal(noisy, add_poisson(image, mean, seed=1))
    assert not np.array_equal(noisy, add_poisson(image, mean, seed=2))


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 4, 3), (30, 1, 3)])
def test_poisson_noise_leaves_white_white(shape):
    white = np.full(shape, 255, np.uint8)
    assert np.array_equal(add_poisson(white, 19, seed=1), white)
