"use strict";

const byId = (id) => document.getElementById(id);
const figure = (value, digits, unit) => (value == null ? "-" : `${value.toFixed(digits)} ${unit}`);
const element = (tag, textContent, className = "") => Object.assign(document.createElement(tag), { textContent, className });

// Each request waits for the last, so a slow link lowers the rate and builds no backlog.
async function poll(path, pauseMs, read, show) {
  for (;;) {
    let answer = null;
    try {
      const response = await fetch(path, { signal: AbortSignal.timeout(2500) });
      if (response.status === 200) answer = await read(response);
    } catch {
      // Shown as no answer.
    }
    show(answer);
    await new Promise((resume) => setTimeout(resume, pauseMs));
    while (document.hidden) await new Promise((resume) => setTimeout(resume, 250));
  }
}

function showValves(valves) {
  const rows = new Map();
  for (const valve of valves) {
    if (!rows.has(valve.product)) rows.set(valve.product, element("ul", ""));
    const state = valve.open ? "open" : valve.wanted ? "wanted" : "closed";
    rows.get(valve.product).append(element("li", `${valve.output}\n${state}`, state));
  }
  byId("valves").replaceChildren(...[...rows].flatMap(([product, row]) => [element("h2", product), row]));
}

function showStatus(answer) {
  const status = answer ?? {};
  const known = status.state != null;
  byId("state").className = known ? (status.holding ? "holding" : "going") : "lost";
  showValves(status.valves ?? []);
  const texts = {
    state: known ? status.state : answer ? "the valve loop is not running" : "no contact with the vehicle",
    wet: known ? (status.wet ? "may spray" : "dry run") : "-",
    mode: status.mode || "-",
    speed: figure(status.speed_m_s, 1, "m/s"),
    height: figure(status.height_m, 1, "m"),
    rate: figure(status.frames_per_s, 1, "a second"),
    temperature: figure(status.temperature_c, 0, "°C"),
    disk: figure(status.disk_free_mb == null ? null : status.disk_free_mb / 1024, 1, "GB"),
    throttling: status.throttling == null ? "-" : status.throttling.join(", ") || "none",
  };
  for (const [id, text] of Object.entries(texts)) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
}

function showFrame(jpeg) {
  const frame = byId("frame");
  frame.hidden = !jpeg;
  byId("no-frame").hidden = !!jpeg;
  if (jpeg) {
    URL.revokeObjectURL(frame.src);
    frame.src = URL.createObjectURL(jpeg);
  }
}

poll("status.json", 200, (response) => response.json(), showStatus);
poll("frame.jpg", 500, (response) => response.blob(), showFrame);
