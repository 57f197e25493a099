"""A task for ISOBUS terminals: ISO 11783-10 version 3, with a grid of treatment zones."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import shapely

from edge.rig.prescription import ZoneState
from spotwing.maps.exports.layers import STATE_MASK
from spotwing.maps.prescription import NOT_SEEN, ZONE_STATES, PrescriptionGrid

GRID_NAME = "GRD00001"
VOLUME_PER_AREA = "0001"  # the setpoint's entry in the ISOBUS data dictionary
UNITS_PER_L_HA = 10_000  # it counts in hundredths of a cubic millimetre on a square metre


def write_task(folder: Path, grid: PrescriptionGrid, rate_l_ha: float, fields: Sequence[shapely.Polygon]) -> None:
    """`fields` are in metres on the prescription's local frame. The one-letter attributes are the standard's."""
    root = Element(
        "ISO11783_TaskData",
        VersionMajor="3",
        VersionMinor="3",
        ManagementSoftwareManufacturer="Spotwing",
        ManagementSoftwareVersion="1",  # of this export
        DataTransferOrigin="1",
    )
    owners = {"customer": "CTR1", "farm": "FRM1"}  # some terminals list no task without them
    SubElement(root, "CTR", A=owners["customer"], B="Spotwing")
    SubElement(root, "FRM", A=owners["farm"], B="Spotwing", I=owners["customer"])
    area_m2 = sum(field.area for field in fields) or np.count_nonzero(grid.codes) * grid.cell_m**2
    plot = SubElement(root, "PFD", A="PFD1", C="Field", D=str(round(area_m2)), E=owners["customer"], F=owners["farm"])
    for field in fields:
        outline = SubElement(plot, "PLN", A="1")
        for index, ring in enumerate(shapely.get_rings(grid.local_frame.shape_in_degrees(field))):
            line = SubElement(outline, "LSG", A="2" if index else "1")
            for longitude, latitude in ring.coords:
                SubElement(line, "PNT", A="2", C=f"{latitude:.9f}", D=_longitude(longitude))

    # The zone by default, with no position, and outside the field.
    dry = dict.fromkeys("HIJ", str(NOT_SEEN))
    task = SubElement(
        root, "TSK", dry, A="TSK1", B="Spot spraying", C=owners["customer"], D=owners["farm"], E="PFD1", G="1"
    )
    for code, state in enumerate(ZONE_STATES):
        rate = round(rate_l_ha * UNITS_PER_L_HA) if state is ZoneState.WEED else 0
        SubElement(SubElement(task, "TZN", A=str(code), B=state.value), "PDV", A=VOLUME_PER_AREA, B=str(rate), E="VPN1")
    row, column, height, width = grid.window
    south, west = grid.local_frame.to_degrees(row * grid.cell_m, column * grid.cell_m)
    north_deg, east_deg = (f"{grid.cell_m / metres:.15f}" for metres in grid.local_frame.metres_per_degree)
    place = {"A": f"{south:.9f}", "B": _longitude(west), "C": north_deg, "D": east_deg}
    SubElement(task, "GRD", place, E=str(width), F=str(height), G=GRID_NAME, H=str(width * height), I="1")
    SubElement(root, "VPN", A="VPN1", B="0", C=f"{1 / UNITS_PER_L_HA:.4f}", D="1", E="l/ha")

    folder.mkdir()
    indent(root)
    ElementTree(root).write(folder / "TASKDATA.XML", "UTF-8", xml_declaration=True)
    (grid.codes & STATE_MASK).astype(np.uint8).tofile(folder / f"{GRID_NAME}.BIN")


def _longitude(degrees: float) -> str:
    return f"{(degrees + 180) % 360 - 180:.9f}"
