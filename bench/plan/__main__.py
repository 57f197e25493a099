"""The figures of docs/fly/plan.md: `python -m bench.plan [HECTARES ZONES]` times the whole command on drawn fields."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import shapely
import tomlkit

from bench.plan.fields import ORIGIN, drawn_site

SPOTWING = [sys.executable, "-m", "spotwing"]
CASES = {"plain fix": (3, []), "RTK": (6, []), "RTK, one home": (6, ["--home", "{},{}".format(*ORIGIN)])}


def main(hectares: float = 100, zones: int = 200) -> None:
    for seed, (name, (fix_type, options)) in enumerate(CASES.items(), 10):
        with tempfile.TemporaryDirectory() as scratch:
            site, folder = drawn_site(hectares, zones, seed), Path(scratch)
            (folder / "field.geojson").write_text(shapely.to_geojson(site.fields[0]))
            (folder / "zones.geojson").write_text(shapely.to_geojson(shapely.GeometryCollection(site.no_spray)))
            rig = folder / "rig.toml"
            subprocess.run([*SPOTWING, "init", "--rig", rig], check=True, capture_output=True)
            tables = tomlkit.parse(rig.read_text()).unwrap()
            tables["field"] |= {"boundary": "field.geojson", "no_spray": ["zones.geojson"]}
            tables["limits"]["fix_type"] = fix_type
            rig.write_text(tomlkit.dumps(tables))
            started_s, used_s = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            command = [*SPOTWING, "plan", "--rig", rig, "--out", folder / "out", "--json", *options]
            figures = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
            used_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used_s
            print(f"{name}: {time.monotonic() - started_s:.1f} s ({used_s:.1f} s of processor), {figures}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
