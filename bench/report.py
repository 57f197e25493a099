"""The report of a long flight: `python -m bench.report DATA FOLDER [--minutes 60] [--layout field|line]`.

One pass over DATA's val split is simulated with the soybean model, and its log is repeated, moved in time and place,
since simulating an hour takes longer than that. FOLDER keeps the log for the next run.
"""

import argparse
import dataclasses
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge.flight.perception.capture.pictures import PictureKeeper
from edge.flight.startup import open_log
from edge.log.cells import RUN
from edge.log.pictures import PICTURE_NAMES, Picture, WeedPicture
from edge.log.reader import FlightLog
from edge.log.records import CONTROL_NAME, End, Look, Record, Tick
from edge.log.writer import framed_record
from edge.rig.schema import Log
from edge.rig.site import Site
from edge.vision.loading import load_model
from spotwing.pages.report.page import write_report
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.flight import fly_virtual
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.camera import Exposure, FrameSchedule, SimulatedCamera
from spotwing.sim.world.rendering import Renderer
from tests.edge.status.browser import LAPTOP, Phone

PASS_S = 20.0


def long_flight(folder: Path, data: Path, minutes: float, layout: str = "field") -> Path:
    """Passes lie side by side in a field, or end to end in a line, which spreads a map over the most ground."""
    scenario = data_scenario(data, "soybean", split="val")
    rig = replace(scenario.rig, log=Log(str(folder / "pass")))
    start_s = scenario.over_field_s[0]
    scenario = dataclasses.replace(scenario, rig=rig, over_field_s=(start_s, start_s + PASS_S), given_site=Site())
    one = FlightLog(next(folder.glob("pass/flight-*"), None) or _one_pass(scenario))
    ticks, looks, pictures = list(one.ticks()), list(one.looks()), list(one.records(PICTURE_NAMES, Picture))
    poses = [tick.pose for tick in ticks if tick.pose]
    along = poses[-1].place - poses[0].place
    step = along if layout == "line" else 1j * along / abs(along) * (rig.boom.right_m - rig.boom.left_m)
    period_s = ticks[-1].time_s - ticks[0].time_s + 0.02
    log = open_log(replace(rig, log=Log(str(folder / layout))), scenario.note, wet=True, simulated=True)
    files = {CONTROL_NAME: ticks, "vision-001.log": looks, "pictures-001.log": pictures}
    (log / CONTROL_NAME).write_bytes(framed_record(one.anchor()))
    for name, records in files.items():
        with (log / name).open("ab") as file:
            for number in range(round(60 * minutes / period_s)):
                shift = complex(np.round(number * step / rig.aim.cell_m)) * rig.aim.cell_m
                moved = (_moved(record, number * period_s, shift, rig.aim.cell_m) for record in records)
                file.write(b"".join(map(framed_record, moved)))
            file.write(framed_record(End(60 * minutes)) if name == CONTROL_NAME else b"")
    return log


def _one_pass(scenario: Scenario) -> Path:
    """Fly it, keep its pictures as a real flight would, and print what they cost."""
    rig, log = scenario.rig, FlightLog(fly_virtual(scenario, load_model("soybean")).logs[0])
    shutter, renderer = FrameSchedule(rig.camera, rig.lens, 0.0, 0.0, 0), Renderer(scenario.field, rig, scenario.track)
    spent_s = []

    def render(time_s: float, region: object, *_: object) -> object:
        began_s, rgb = time.thread_time(), renderer.render(time_s, region)
        spent_s[-1] -= time.thread_time() - began_s
        return rgb

    camera = SimulatedCamera(rig.lens, lambda _: None, render)
    with closing(PictureKeeper(rig, log.folder)) as keeper:
        for look in log.looks():
            spent_s.append(-time.thread_time())
            keeper(camera.frame(Exposure(look.number, shutter.exposed_s(look.number), look.exposed_s)), look)
            spent_s[-1] += time.thread_time()
    size_mb = sum(path.stat().st_size for path in log.folder.glob(PICTURE_NAMES)) / 1e6
    print(f"Pictures in flight: {1000 * np.mean(spent_s):.2f} ms a frame, {size_mb * 3600 / PASS_S:.0f} MB an hour")
    return log.folder


def _moved(record: Record, later_s: float, shift: complex, cell_m: float) -> Record:
    if isinstance(record, WeedPicture):
        jpeg = record.jpeg + str(later_s).encode()  # or the page would hold all the copies as one
        return replace(record, north_m=record.north_m + shift.real, east_m=record.east_m + shift.imag, jpeg=jpeg)
    if not isinstance(record, Tick | Look):
        return replace(record, south_m=record.south_m + shift.real, west_m=record.west_m + shift.imag)
    pose = record.pose and record.pose.moved(shift)._replace(time_s=record.pose.time_s + later_s)
    if isinstance(record, Look):
        runs = np.frombuffer(record.cells, RUN).copy()
        runs["row"] += round(shift.real / cell_m)
        runs["column"] += round(shift.imag / cell_m)
        return replace(record, exposed_s=record.exposed_s + later_s, pose=pose, cells=runs.tobytes())
    return replace(
        record,
        time_s=record.time_s + later_s,
        pose=pose,
        arrived=[exposed_s + later_s for exposed_s in record.arrived],
        confirmed=[(time_s + later_s, bits) for time_s, bits in record.confirmed],
        finished=[
            each._replace(open_s=each.open_s + later_s, close_s=each.close_s + later_s) for each in record.finished
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    parser.add_argument("data", type=Path, help="the labelled soybean set")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--layout", choices=("field", "line"), default="field")
    given = parser.parse_args()
    log = next(given.folder.glob(f"{given.layout}/flight-*"), None)
    log = log or long_flight(given.folder, given.data, given.minutes, given.layout)
    began_s = time.perf_counter()
    subprocess.run([sys.executable, "-m", "spotwing", "report", log], check=True)
    seconds, usage = time.perf_counter() - began_s, resource.getrusage(resource.RUSAGE_CHILDREN)
    page = log.resolve() / "report.html"
    print(
        f"Written in {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of processor, {usage.ru_maxrss >> 10} MB)"
    )
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        closing(Phone("data:text/html,", home)) as browser,
    ):
        browser.resize(*LAPTOP)
        browser.open(write_report(next(given.folder.glob("pass/flight-*"))).resolve().as_uri())  # loads its fonts
        began_s = time.perf_counter()
        browser.open(page.as_uri())
        browser.until("document.querySelector('figure').viewer.view.width")
        browser.settle()
        print(f"{page.stat().st_size / 1e6:.1f} MB, opened and drawn in {time.perf_counter() - began_s:.2f} s")


if __name__ == "__main__":
    main()
