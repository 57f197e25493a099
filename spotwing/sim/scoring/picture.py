"""A picture of the simulated field and what was sprayed."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from spotwing.pages.report.samples import TINTS
from spotwing.sim.scenario import Scenario
from spotwing.sim.scoring.scores import step_px, weeds_hit
from spotwing.sim.world.field import UNSCORED, LabelledField

MISSED = "#ff1e1e"
ROW_M = 10.0
MOST_ROWS = 30
GAP_PX = 12
LEGEND_PX = 30


def field_picture(scenario: Scenario, doses: NDArray[np.uint8]) -> Image.Image:
    """Return the field in rows that are flown from left to right, with each product's spray tinted."""
    field, products = scenario.field, scenario.true_rig.products
    pixels = field.sampled(step_px(field))
    colours = pixels[..., :3].copy()
    for index, dose in enumerate(doses):
        wet = dose > 0
        colours[wet] = 0.55 * colours[wet] + 0.45 * np.array(ImageColor.getrgb(TINTS[index]))
    weed, hit = weeds_hit(doses, pixels[..., 3], field, scenario.true_rig, scenario.crop)
    colours[weed & ~hit] = ImageColor.getrgb(MISSED)
    colours[pixels[..., 3] == UNSCORED] = 255
    sheet = _in_rows(np.rot90(colours, -1), field)
    draw, left = ImageDraw.Draw(sheet), GAP_PX
    font = ImageFont.load_default(15)
    keys = [(f"sprayed: {product.name}", TINTS[index]) for index, product in enumerate(products)]
    for text, colour in [*keys, ("weed missed", MISSED)]:
        draw.rectangle((left, 9, left + 14, 23), colour)
        draw.text((left + 20, 7), text, "black", font)
        left += 44 + round(draw.textlength(text, font))
    return sheet


def _in_rows(strip: NDArray[np.uint8], field: LabelledField) -> Image.Image:
    height, length, _ = strip.shape
    count = min(math.ceil(field.length_m / ROW_M), MOST_ROWS)
    width = math.ceil(length / count)
    sheet = Image.new("RGB", (max(width, 500) + 2 * GAP_PX, LEGEND_PX + count * (height + GAP_PX)), "white")
    for row in range(count):
        part = Image.fromarray(np.ascontiguousarray(strip[:, row * width : (row + 1) * width]))
        sheet.paste(part, (GAP_PX, LEGEND_PX + row * (height + GAP_PX)))
    return sheet
