"""The light sum-product network of Wang, Wang, Zhang and Wen (2019), and its discriminative tuning."""
