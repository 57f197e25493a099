"""The sum-product network engine: superpixels, patch features and the network, as numba kernels."""
