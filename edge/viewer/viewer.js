"use strict";
// The one map viewer: a canvas that pans and zooms by mouse, touch and keys, with a key whose boxes switch the layers.
// A scene has `bounds` (west, south, east, north), `chart` (latitude and longitude at 0, 0 and the metres in a degree of
// each) and `layers`. Text from a scene is only ever set as text.

const MOST_PX_PER_M = 2000;
const PICK_PX = 20;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function boundsOf(xy) {
  const axes = [0, 1].map((axis) => xy.filter((_, at) => at % 2 === axis));
  return [Math.min, Math.max].flatMap((pick) => axes.map((values) => values.reduce((a, b) => pick(a, b))));
}

class MapViewer {
  constructor(figure, scene) {
    Object.assign(this, { scene, view: { x: 0, y: 0, scale: 1, group: null }, moved: false, pointers: new Map() });
    this.canvas = element("canvas", { tabIndex: 0, role: "img" });
    this.canvas.ariaLabel = "Map. Arrow keys move it, + and - zoom, 0 shows all, and Enter picks what is in the middle.";
    this.details = element("div", { className: "details", hidden: true, role: "status" });
    const button = (text, ariaLabel, onclick) => element("button", { ariaLabel, title: ariaLabel, onclick }, text);
    const buttons = [
      button("+", "Zoom in", () => this.zoom(2)),
      button("−", "Zoom out", () => this.zoom(0.5)),
      button("⌂", "Show all", () => this.select(null)),
    ];
    figure.replaceChildren(
      element("div", { className: "frame" }, this.canvas, element("div", { className: "buttons" }, ...buttons), this.details),
      element("figcaption", { className: "legend" }, ...scene.layers.map((layer) => this.keyOf(layer))),
    );
    this.listen();
    new ResizeObserver(() => this.resize()).observe(this.canvas);
    this.resize();
  }

  keyOf(layer) {
    const swatch = (style) => {
      const made = element("i", { className: `of-${layer.kind}` });
      Object.assign(made.style, style);
      return made;
    };
    const box = element("input", { type: "checkbox", checked: !layer.hidden });
    const own = layer.colour ? [swatch({ borderColor: layer.colour, background: layer.fill })] : [];
    const entries = (layer.key ?? []).map(([text, background]) => element("span", {}, swatch({ background }), text));
    const label = element("label", { className: layer.hidden ? "off" : "" }, box, ...own, layer.name, ...entries);
    box.onchange = () => {
      layer.hidden = label.classList.toggle("off", !box.checked);
      this.redraw();
    };
    return label;
  }

  listen() {
    const { canvas, pointers, view } = this;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.dragged = pointers.size ? Infinity : 0;
      pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    };
    canvas.onpointermove = (event) => {
      const [before, now] = [pointers.get(event.pointerId), [event.offsetX, event.offsetY]];
      if (!before) return;
      pointers.set(event.pointerId, now);
      const other = [...pointers.values()].find((each) => each !== now);
      const apart = (from, to) => Math.hypot(from[0] - to[0], from[1] - to[1]);
      this.dragged += apart(before, now);
      if (other) this.zoom(apart(now, other) / apart(before, other) || 1, ...other);
      else this.pan(before[0] - now[0], before[1] - now[1]);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (pointers.delete(event.pointerId) && this.dragged < 6 && event.type === "pointerup") this.pick(event.offsetX, event.offsetY);
    };
    canvas.ondblclick = (event) => this.zoom(2, event.offsetX, event.offsetY);
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(2 ** (-event.deltaY / (event.deltaMode ? 9 : 300)), event.offsetX, event.offsetY);
    };
    const keys = {
      ArrowLeft: () => this.pan(-60, 0),
      ArrowRight: () => this.pan(60, 0),
      ArrowUp: () => this.pan(0, -60),
      ArrowDown: () => this.pan(0, 60),
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(0.5),
      0: () => this.select(null),
      Enter: () => this.pick(view.width / 2, view.height / 2, 3 * PICK_PX),
      Escape: () => this.describe(null),
    };
    canvas.onkeydown = (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    };
  }

  resize() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || matchMedia("print").matches) return;
    const ratio = window.devicePixelRatio;
    Object.assign(this.view, { width, height, ratio });
    Object.assign(this.canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
    if (!this.moved) this.fit(this.scene.bounds);
    this.draw();
  }

  scaleFor([west, south, east, north]) {
    return 0.9 * Math.min(this.view.width / Math.max(east - west, 2), this.view.height / Math.max(north - south, 2));
  }

  fit(bounds) {
    Object.assign(this.view, { x: (bounds[0] + bounds[2]) / 2, y: (bounds[1] + bounds[3]) / 2, scale: this.scaleFor(bounds) });
    this.redraw();
  }

  // Show only the paths of one group, such as a sortie; null shows everything.
  select(group) {
    const grouped = group == null ? [] : this.scene.layers.filter((layer) => layer.groups);
    const xy = grouped.flatMap((layer) => pathsOf(layer, group).flat());
    [this.view.group, this.moved] = [group, group != null];
    this.fit(xy.length ? boundsOf(xy) : this.scene.bounds);
  }

  show(x, y) {
    Object.assign(this.view, { x, y, scale: Math.max(this.view.scale, this.view.width / 30) });
    [this.picked, this.moved] = [[x, y], true];
    this.redraw();
  }

  pan(right, down) {
    this.view.x += right / this.view.scale;
    this.view.y -= down / this.view.scale;
    this.moved = true;
    this.redraw();
  }

  zoom(factor, x = this.view.width / 2, y = this.view.height / 2) {
    const [right, down] = [x - this.view.width / 2, y - this.view.height / 2];
    this.pan(right, down);
    this.view.scale = Math.min(Math.max(this.view.scale * factor, this.scaleFor(this.scene.bounds) / 8), MOST_PX_PER_M);
    this.pan(-right, -down);
  }

  pick(x, y, reach = PICK_PX) {
    const { view } = this;
    let found = { place: [view.x + (x - view.width / 2) / view.scale, view.y - (y - view.height / 2) / view.scale] };
    for (const layer of this.scene.layers.filter((each) => each.markers && !each.hidden)) {
      for (const marker of markersInView(layer, view)) {
        const [atX, atY] = toScreen(view, ...marker);
        const away = Math.hypot(atX - x, atY - y);
        if (away <= reach) [reach, found] = [away, { place: marker.slice(0, 2), texts: marker.slice(2).map((at) => layer.texts[at]) }];
      }
    }
    this.describe(found);
  }

  describe(found) {
    this.picked = found?.place;
    this.details.hidden = !found;
    this.redraw();
    if (!found) return;
    const [src, title, ...facts] = found.texts ?? ["", "This place"];
    const [latitude, longitude, northM, eastM] = this.scene.chart;
    const degrees = [latitude + found.place[1] / northM, ((longitude + found.place[0] / eastM + 540) % 360) - 180];
    facts.push("Place", degrees.map((each) => each.toFixed(7)).join(", "));
    this.details.replaceChildren(
      element("button", { ariaLabel: "Close", onclick: () => this.describe(null) }, "×"),
      element("b", {}, title),
      ...(src ? [element("img", { src, alt: title })] : []),
      element("dl", {}, ...facts.map((text, at) => element(at % 2 ? "dd" : "dt", {}, text))),
    );
  }

  redraw() {
    this.due ??= requestAnimationFrame(() => this.draw());
  }

  draw() {
    const [pen, { view }] = [this.canvas.getContext("2d"), this];
    this.due = null;
    if (!view.width) return;
    pen.resetTransform();
    pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
    pen.scale(view.ratio, view.ratio);
    let hint;
    for (const layer of this.scene.layers.filter((each) => !each.hidden)) {
      pen.save();
      pen.strokeStyle = pen.fillStyle = layer.colour;
      hint = DRAW[layer.kind](pen, layer, view, () => this.redraw()) ?? hint;
      pen.restore();
    }
    if (this.picked) {
      pen.beginPath();
      pen.arc(...toScreen(view, ...this.picked), 11, 0, 2 * Math.PI);
      for (const [strokeStyle, lineWidth] of [["#fff", 4], ["#000", 2]]) Object.assign(pen, { strokeStyle, lineWidth }).stroke();
    }
    drawScale(pen, view, hint);
  }
}

// A page holds its scene as JSON. Its elements with data-east and data-north, or data-group, move the map.
for (const figure of document.querySelectorAll("figure.viewer:has(script)")) {
  const viewer = (figure.viewer = new MapViewer(figure, JSON.parse(figure.querySelector("script").textContent)));
  const follow = (event) => {
    const data = event.target.closest("[data-east], [data-group]")?.dataset;
    if (!data || (event.key && event.key !== "Enter")) return;
    if (data.group) viewer.select(Number(data.group));
    else viewer.show(Number(data.east), Number(data.north));
    figure.scrollIntoView({ block: "nearest" });
  };
  for (const type of ["click", "keydown"]) document.addEventListener(type, follow);
}
