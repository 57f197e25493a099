"use strict";
// The headline, checklist, valves and figures. Nothing is shown for longer than FRESH_MS after it was asked for.

const FRESH_MS = 2500;
const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));
const figure = (value, digits, unit) => (value == null ? "-" : `${value.toFixed(digits)}${unit}`);
const followers = []; // each is called with every status; one that is empty means that nothing is known
let status = {};
const hasVehicle = () => status.linked || status.flying || status.covered_m2 > 0;

// Each request waits for the last, so a slow link lowers the rate and builds no backlog.
async function poll(path, pauseMs, read, show) {
  for (;;) {
    const asked = Date.now();
    let answer = null;
    try {
      const response = await fetch(path(), { signal: AbortSignal.timeout(FRESH_MS) });
      if (response.status === 200) answer = await read(response);
    } catch {
      // Shown as no answer.
    }
    // A phone that slept may be handed an answer from before.
    if (!document.hidden) show(Date.now() - asked < 2 * FRESH_MS ? answer : null);
    await sleep(pauseMs);
    while (document.hidden) await sleep(100);
  }
}

// Touching only what changed keeps a selection, and spares a screen reader.
function fill(parent, ...children) {
  const made = element(parent.tagName, {}, ...children);
  if (made.innerHTML !== parent.innerHTML) parent.replaceChildren(...made.childNodes);
}

function rowOf({ title, verdict, found, limit, advice }) {
  const value = [found || { later: "checked in flight", unknown: "not known" }[verdict], limit && `(needs ${limit})`];
  const help = advice ? [element("small", {}, advice)] : [];
  return element("li", { className: verdict }, element("b", {}, title), ` ${value.filter(Boolean).join(" ")}`, ...help);
}

function showRows() {
  const rows = status.checklist ?? status.checks ?? [];
  const urgent = (row) => row.verdict === "failed" || (row.advice && !status.flying);
  const rest = status.flying ? [] : rows.filter((row) => !urgent(row));
  const count = (verdict, text) => `${rest.filter((row) => row.verdict === verdict).length} ${text}`;
  const order = ["ok", "unknown", "later"];
  rest.sort((a, b) => order.indexOf(a.verdict) - order.indexOf(b.verdict));
  // In flight the headline names the hold, and rows that came and went would shake the page.
  fill(byId("checklist"), ...rows.filter((row) => urgent(row) && (!status.flying || status.tone === "fault")).map(rowOf));
  const counts = [count("ok", "passed"), count("unknown", "not known"), count("later", "checked in flight")];
  fill(byId("rest").firstChild, `Checklist: ${counts.filter((text) => !text.startsWith("0")).join(", ")}`);
  // With only a camera, its picture comes first.
  if (!byId("rest").dataset.chosen) byId("rest").open = status.linked !== false;
  for (const [id, own] of [["rest", rest], ["checks", status.checklist ? status.checks : []]]) {
    byId(id).hidden = !own.length;
    fill(byId(id).lastChild, ...own.map(rowOf));
  }
}

function showValves() {
  const rows = (hasVehicle() ? status.products : []).flatMap((product) => {
    const valves = status.valves.filter((valve) => valve.product === product).sort((a, b) => a.left_m - b.left_m);
    const row = element("ul");
    row.style.setProperty("--count", valves.length);
    for (const valve of valves) {
      const state = valve.open == null ? "unknown" : valve.open ? "open" : valve.wanted ? "wanted" : "closed";
      row.append(element("li", { className: state }, `${valve.output}\n${state}`));
    }
    return [element("h2", {}, `${product}, from left to right`), row];
  });
  fill(byId("valves"), ...rows);
}

function showFigures() {
  const products = status.products ?? [];
  const named = (title, at) => (products.length > 1 ? `${title}, ${products[at]}` : title);
  const litres = (title, values = []) => values.map((value, at) => value != null && [named(title, at), figure(value, value < 1 ? 2 : 1, " l")]);
  const percent = (share) => figure(share == null ? null : 100 * share, 0, "%");
  const flight = [
    ["Mode", status.mode || "-"],
    ["Speed", figure(status.speed_m_s, 1, " m/s")],
    ["Height", figure(status.height_m, 1, " m")],
    ["Covered", status.covered_m2 > 5000 ? figure(status.covered_m2 / 10000, 2, " ha") : figure(status.covered_m2, 0, " m²")],
    [status.wet ? "Saved" : "Would save", percent(status.saved_share)],
    ...litres(status.wet ? "Used" : "Would use", status.used_l),
    ...litres("Tank", status.wet ? status.tanks_l : []),
    status.tank_share != null && ["Tank gauge", percent(status.tank_share)],
  ];
  const figures = [
    ...(hasVehicle() ? flight : []),
    status.frames_per_s != null && ["Frames", figure(status.frames_per_s, 1, "/s")],
    status.temperature_c != null && ["Temperature", figure(status.temperature_c, 0, " °C")],
    status.disk_free_mb != null && ["Disk free", figure(status.disk_free_mb / 1024, 1, " GB")],
    status.throttling && ["Throttling", status.throttling.join(", ") || "none"],
  ];
  const pair = ([title, text]) => element("div", {}, element("dt", {}, title), element("dd", {}, text));
  fill(byId("figures"), ...figures.filter(Boolean).map(pair));
}

let answeredMs = Date.now();

function showStatus(answer) {
  [status, answeredMs] = [answer ?? {}, Date.now()];
  const headline = status.headline ?? (answer ? "The valve loop is not running" : "No contact with the vehicle");
  byId("header").className = `${status.tone ?? "lost"} ${status.wet ? "wet" : ""}`;
  fill(byId("state"), headline);
  fill(byId("wet"), status.wet == null ? "" : `${status.simulated ? "SIMULATED\n" : ""}${status.wet ? "SPRAY" : "DRY RUN"}`);
  showRows();
  showValves();
  showFigures();
  for (const follow of followers) follow();
}

byId("rest").onclick = () => (byId("rest").dataset.chosen = "yes");
document.addEventListener("visibilitychange", () => showStatus({ tone: "starting", headline: "Connecting" }));
setInterval(() => Date.now() - answeredMs > FRESH_MS && !document.hidden && showStatus(null), 250);
poll(() => "status.json", 200, (response) => response.json(), showStatus);
