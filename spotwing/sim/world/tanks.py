"""What is truly left in the tanks."""

import math

from edge.rig.schema import Rig


class Tanks:
    """Full at first. That of a product with no tank or no flow in the rig never runs dry."""

    def __init__(self, rig: Rig) -> None:
        self._product_at = {output: index for index, product in enumerate(rig.products) for output in product.outputs}
        self._full_s = [  # for how long each feeds one section
            60 * product.tank_l / product.flow_l_min if product.tank_l and product.flow_l_min else math.inf
            for product in rig.products
        ]
        self._used_s = [0.0] * len(rig.products)

    @property
    def lowest_share(self) -> float:
        return min(1 - used_s / full_s for used_s, full_s in zip(self._used_s, self._full_s, strict=True))

    def drain(self, output: int, seconds: float) -> float:
        """Return for how much of this time an open valve is fed."""
        if (index := self._product_at.get(output)) is None:
            return seconds
        seconds = min(seconds, self._full_s[index] - self._used_s[index])
        self._used_s[index] += seconds
        return seconds
