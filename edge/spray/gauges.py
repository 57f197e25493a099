"""Running totals that can stop the spraying: the share of ground wanted, the dose, and what is left in each tank."""

import math
from collections import deque
from collections.abc import Iterable, Sequence

from edge.ground.pose import Pose
from edge.spray.boom import Boom, Product

SHARE_OVER_M = 20.0
BRAKING_S = 0.2  # from a pose until the spray that it decided has landed, and a little more
SPEED_NOISE_M_S = 0.1


class DoseGauge:
    """A valve's flow is fixed, so the dose is the working speed over the speed at which a nozzle sweeps ground."""

    def __init__(self, boom: Boom, working_m_s: float) -> None:
        self._sections, self._working_m_s = boom.sections, working_m_s
        self._speeds: deque[tuple[float, float]] = deque()

    def doses(self, pose: Pose) -> list[float]:
        """Return each section's dose at its slower end, as it will be if the vehicle goes on braking."""
        forward_m_s, turn = (pose.velocity / pose.heading).real, pose.yaw_rad_s
        self._speeds.append((pose.time_s, forward_m_s))
        while not pose.time_s - BRAKING_S <= self._speeds[0][0] <= pose.time_s and len(self._speeds) > 1:
            self._speeds.popleft()
        forward_m_s -= max(self._speeds[0][1] - forward_m_s - SPEED_NOISE_M_S, 0.0)
        speeds = (forward_m_s - turn * (each.right_m if turn > 0 else each.left_m) for each in self._sections)
        return [self._working_m_s / speed if speed > 0 else math.inf for speed in speeds]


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
        return any(left_l is not None and left_l <= 0 for left_l in self.left_l)

    def refill(self) -> None:
        self.left_l = [product.tank_l for product in self._products]

    def drain(self, open_products: Iterable[int], seconds: float) -> None:
        for index in open_products:
            left_l, flow_l_min = self.left_l[index], self._products[index].flow_l_min
            if left_l is not None and flow_l_min is not None:
                self.left_l[index] = left_l - flow_l_min * seconds / 60
