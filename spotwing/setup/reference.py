"""The reference rig, which the measured figures refer to. Its values are chosen, not measured on an aircraft."""

import math
from collections.abc import Sequence

from edge.ground.optics import Mount
from edge.rig.geometry import PITCH_PER_M_S
from edge.rig.schema import Rig, Vehicle
from edge.spray.boom import Boom, Product, Section

SPEED_M_S = 5.0
SECTIONS = 4
SECTION_M = 0.5
MOST_PRODUCTS = 2


def reference_rig(speed_m_s: float = SPEED_M_S, weeds: Sequence[str] = ("grass", "broadleaf")) -> Rig:
    """Return a 2 m boom with a crop-safe product for each of two weed classes, or one product for any other number."""
    groups = [(weed,) for weed in weeds] if len(weeds) == MOST_PRODUCTS else [tuple(weeds)]
    names = [" and ".join(classes)[:200] for classes in groups]
    sections: list[Section] = []
    products = []
    for name, classes in zip(names, groups, strict=True):
        outputs = tuple(range(9 + len(sections), 9 + len(sections) + SECTIONS))
        lefts_m = [SECTION_M * (index - SECTIONS / 2) for index in range(SECTIONS)]
        sections += [
            Section(output, left_m, left_m + SECTION_M) for output, left_m in zip(outputs, lefts_m, strict=True)
        ]
        others = tuple(other for other in names if other != name)
        products.append(Product(name, classes, outputs, crop_safe=True, compatible_with=others))
    forward_deg = math.degrees(math.atan(PITCH_PER_M_S * speed_m_s)) + 10 if speed_m_s > SPEED_M_S else 0.0
    return Rig(
        Boom(tuple(sections)), tuple(products), vehicle=Vehicle(speed_m_s=speed_m_s), mount=Mount(pitch_deg=forward_deg)
    )
