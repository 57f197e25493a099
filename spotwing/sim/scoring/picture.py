"""Pictures of the simulated field and what was sprayed."""

import math
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from edge.files import replacing
from spotwing.pages.report.truth import CORNERS_NAME, GROUND_NAME, MISSED_NAME
from spotwing.sim.scoring.ground import ScoredGround
from spotwing.sim.world.field import UNSCORED
from spotwing.sim.world.truth import to_degrees

PICTURE_NAME = "field.jpg"
TINTS = ("#0078ff", "#c83cff", "#ffaa00", "#00dcdc", "#ff4f9a", "#f5f500", "#ff6a00", "#7d7dff")  # by product
MISSED = "#ff1e1e"
ROW_M = 10.0
MOST_ROWS = 30
GAP_PX = 12
LEGEND_PX = 30
LONGEST_SIDE_PX = 60_000  # within JPEG's limit


def save_pictures(ground: ScoredGround, folder: Path) -> None:
    """Save one picture for people, and the bare field and its dry weeds for the report's map."""
    scenario, dry = ground.scenario, ground.weed & ~ground.hit & ground.counted
    missed = Image.fromarray(dry.view(np.uint8))
    missed.putpalette(bytes((0, 0, 0, 0, *ImageColor.getrgb(MISSED), 255)), "RGBA")
    field = Image.fromarray(ground.pixels).convert("RGB")
    for name, picture in ((PICTURE_NAME, _sprayed(ground, field, dry)), (GROUND_NAME, field), (MISSED_NAME, missed)):
        picture.thumbnail((LONGEST_SIDE_PX, LONGEST_SIDE_PX))
        with replacing(folder / name) as path:
            picture.save(path, quality=85, compress_level=1)
    corners_deg = np.column_stack(to_degrees(scenario.origin, scenario.field.corners())).tolist()
    with replacing(folder / CORNERS_NAME) as path:
        path.write_bytes(msgspec.json.encode({"corners_deg": corners_deg}))


def _sprayed(ground: ScoredGround, field: Image.Image, dry: NDArray[np.bool_]) -> Image.Image:
    """Return the field with each product's spray tinted. A strip is cut into rows, flown from left to right."""
    scenario, products, tinted = ground.scenario, ground.scenario.true_rig.products, field.copy()
    for tint, dose in zip(TINTS, ground.doses, strict=False):
        tinted.paste(tint, mask=Image.fromarray((dose > 0) * np.uint8(115)))
    for colour, where in ((MISSED, dry), ("white", ground.labels == UNSCORED)):
        tinted.paste(colour, mask=Image.fromarray(where))
    if scenario.missions:
        sheet = _in_rows(tinted, 1)
    else:
        sheet = _in_rows(tinted.rotate(-90, expand=True), min(math.ceil(scenario.field.length_m / ROW_M), MOST_ROWS))
    draw, left = ImageDraw.Draw(sheet), GAP_PX
    font = ImageFont.load_default(15)
    keys = [(f"sprayed: {product.name}", TINTS[index]) for index, product in enumerate(products)]
    for text, colour in [*keys, ("weed missed", MISSED)]:
        draw.rectangle((left, 9, left + 14, 23), colour)
        draw.text((left + 20, 7), text, "black", font)
        left += 44 + round(draw.textlength(text, font))
    return sheet


def _in_rows(strip: Image.Image, count: int) -> Image.Image:
    width, height = math.ceil(strip.width / count), strip.height
    sheet = Image.new("RGB", (max(width, 500) + 2 * GAP_PX, LEGEND_PX + count * (height + GAP_PX)), "white")
    for row in range(count):
        part = strip.crop((row * width, 0, min((row + 1) * width, strip.width), height))
        sheet.paste(part, (GAP_PX, LEGEND_PX + row * (height + GAP_PX)))
    return sheet
