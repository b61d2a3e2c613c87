"""Loops over pixels and polygons that the libraries lack, or run slowly.

A kernel is a function that Numba compiles. `python -m benchmarks.kernels` shows what each one gains.

The kernels are shaped so that the compiler can vectorize them, which means that one instruction handles many values:

- An inner loop is short, and runs over the values of one row. It uses `range`, because Numba's slice arithmetic makes
  temporary arrays.
- Numba widens arithmetic to 64 bits. A cast such as `np.int32(...)` or `np.float32(...)` narrows it again, so that
  twice as many values fit into a vector.
- The compiler vectorizes a loop only if it knows the loop's step. So some `if` branches make the same call, each with
  another constant. A `helper` is copied into its caller, and so each branch gets a loop of its own.
"""
