"""Running totals that can stop the spraying: the share of ground wanted, and what is left in each tank."""

from collections import deque
from collections.abc import Iterable, Sequence

from edge.spray.boom import Product

SHARE_OVER_M = 20.0


class ShareGauge:
    """The share of the last stretch of ground that the plan wanted wetted, whether it was or not."""

    def __init__(self) -> None:
        self._steps: deque[tuple[float, float]] = deque()
        self._travelled_m = self._wanted_m = 0.0

    @property
    def share(self) -> float:
        return self._wanted_m / SHARE_OVER_M

    def add(self, travelled_m: float, wanted_share: float) -> None:
        self._steps.append((travelled_m, travelled_m * wanted_share))
        self._travelled_m += travelled_m
        self._wanted_m += travelled_m * wanted_share
        while self._travelled_m > SHARE_OVER_M:
            old_m, old_wanted_m = self._steps.popleft()
            self._travelled_m -= old_m
            self._wanted_m -= old_wanted_m


class TankGauge:
    """Counts what open valves let out, for products whose flow and tank the rig gives."""

    def __init__(self, products: Sequence[Product]) -> None:
        self._products = products
        self.refill()

    @property
    def empty(self) -> bool:
        return any(left_l is not None and left_l <= 0 for left_l in self._left_l)

    def refill(self) -> None:
        self._left_l = [product.tank_l for product in self._products]

    def drain(self, open_products: Iterable[int], seconds: float) -> None:
        for index in open_products:
            left_l, flow_l_min = self._left_l[index], self._products[index].flow_l_min
            if left_l is not None and flow_l_min is not None:
                self._left_l[index] = left_l - flow_l_min * seconds / 60
