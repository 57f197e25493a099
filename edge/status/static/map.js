"use strict";
// The field being covered, drawn from the flight's journal of events.

const coverage = { run: null, read: 0, rest: "", viewer: null, layers: null, last: null };

const events = {
  site(chart, field, zones, boomM, sectionM) {
    const lines = (name, colour, more) => ({ kind: "lines", name, colour, paths: [], ...more });
    const layers = (coverage.layers = {
      covered: lines("Covered", "#b5dba0", { width_m: boomM }),
      sprayed: lines(status.wet ? "Sprayed" : "Would be sprayed", status.wet ? "#c8007d" : "#4a90d9", { width_m: sectionM }),
      field: { kind: "areas", name: "Boundary", colour: "#222222", width_px: 2, paths: field },
      zones: { kind: "areas", name: "No-spray zones", colour: "#d97a00", fill: "#d97a0040", width_px: 2, paths: zones },
      track: lines("Track", "#555555", { width_px: 1, arrows: true, apart_m: boomM }),
      held: lines("Held by a fault", "#e0a800", { width_px: 5 }),
      vehicle: { kind: "markers", name: "Vehicle", colour: "#000000", markers: [], texts: ["", "Vehicle"] },
    });
    // The chart's origin lies in the field nearest to the vehicle.
    const own = field.map(boundsOf).find(([west, south, east, north]) => west < 0 && east > 0 && south < 0 && north > 0);
    const shown = Object.values(layers).filter((layer) => layer.kind !== "areas" || layer.paths.length);
    byId("field").hidden = false;
    coverage.viewer = new MapViewer(byId("map"), { chart, bounds: own ?? [-10, -10, 10, 10], layers: shown });
  },

  // `kind` is 0 while covering ground, 1 over ground not seen or in a hold that is part of any flight, and 2 in a fault.
  track(kind, x, y) {
    const { layers, last, viewer } = coverage;
    const joined = last && Math.hypot(x - last.x, y - last.y) < 10;
    const byKind = [layers.covered, null, layers.held];
    if (joined) for (const layer of [layers.track, byKind[last.kind]]) layer?.paths.at(-1).push(x, y);
    else layers.track.paths.push([x, y]);
    if (!joined || kind !== last.kind) byKind[kind]?.paths.push([x, y]);
    viewer.scene.bounds = boundsOf([...viewer.scene.bounds, x, y]);
    coverage.last = { kind, x, y };
  },

  spray(...xy) {
    coverage.layers.sprayed.paths.push(xy);
  },
};

function showCoverage(answer) {
  if (!answer?.text || answer.from !== coverage.read || answer.run !== coverage.run || status.run !== coverage.run) return;
  const lines = (coverage.rest + answer.text).split("\n");
  [coverage.read, coverage.rest] = [coverage.read + answer.text.length, lines.pop()];
  for (const [kind, ...values] of lines.map((line) => JSON.parse(line))) {
    if (kind === "site" || coverage.viewer) events[kind](...values);
  }
  if (!coverage.viewer) return;
  for (const layer of Object.values(coverage.layers)) layer.drawn = null;
  if (!coverage.viewer.moved) coverage.viewer.select(null);
}

followers.push(() => {
  if (status.run && status.run !== coverage.run) {
    Object.assign(coverage, { run: status.run, read: 0, rest: "", viewer: null, last: null });
    byId("field").hidden = true;
  }
  byId("field").classList.toggle("stale", !status.place || status.map_is_full);
  if (!coverage.viewer) return;
  coverage.layers.vehicle.markers = status.place ? [[...status.place, 0, 1]] : [];
  coverage.viewer.redraw();
});

let askedFor;
const coveragePath = () => `coverage?${(askedFor = { from: coverage.read, run: coverage.run }).from}`;
poll(coveragePath, 500, async (response) => ({ ...askedFor, text: await response.text() }), showCoverage);
