"use strict";
// How each kind of layer is drawn. Places are in metres, x east and y north. A view has the place at its middle (x, y),
// its size in CSS pixels (width, height), its pixels in a metre (scale), and the device's pixels in each (ratio).

const TILE_PX = 256;
const ARROW_EVERY_PX = 90;
const MOST_MARKERS = 600; // in view; more would hide the map, and make small weeds look large

const toScreen = (view, x, y) => [view.width / 2 + (x - view.x) * view.scale, view.height / 2 - (y - view.y) * view.scale];
const inView = (view, [x, y]) => x >= 0 && x <= view.width && y >= 0 && y <= view.height;
const pathsOf = (layer, group) => layer.paths.filter((_, at) => !layer.groups || group == null || layer.groups[at] === group);

// Levels go from fine to coarse. The coarsest is drawn first wherever a finer tile has not been decoded yet.
function drawTiles(pen, layer, view, redraw) {
  const sharpEnough = layer.levels.filter((level) => level.pixel_m * view.scale <= 1.5);
  const [level, coarsest] = [sharpEnough.at(-1) ?? layer.levels[0], layer.levels.at(-1)];
  pen.resetTransform();
  pen.imageSmoothingQuality = "high";
  const boxOf = (of, tile) => {
    const side = TILE_PX * of.pixel_m;
    const [left, top] = toScreen(view, tile.column * side, (tile.row + 1) * side);
    const edges = [left, top, left + side * view.scale, top + side * view.scale].map((edge) => Math.round(edge * view.ratio));
    const seen = edges[2] > 0 && edges[3] > 0 && edges[0] < pen.canvas.width && edges[1] < pen.canvas.height;
    return seen && [edges[0], edges[1], edges[2] - edges[0], edges[3] - edges[1]];
  };
  const visible = (of) => of.tiles.map((tile) => [tile, boxOf(of, tile)]).filter(([, box]) => box);
  const loaded = ([tile]) => (tile.image ??= Object.assign(new Image(), { onload: redraw, src: tile.picture })).complete;
  const shown = visible(level).map(loaded).every(Boolean) ? level : coarsest;
  pen.imageSmoothingEnabled = layer.smooth || shown.pixel_m * view.scale * view.ratio < 1;
  for (const [tile, box] of visible(shown).filter(loaded)) pen.drawImage(tile.image, ...box);
}

function drawPaths(pen, layer, view) {
  if (!layer.drawn || layer.drawn.group !== view.group) {
    layer.drawn = { group: view.group, path: new Path2D() };
    for (const xy of pathsOf(layer, view.group)) {
      for (let at = 0; at < xy.length; at += 2) layer.drawn.path[at ? "lineTo" : "moveTo"](xy[at], xy[at + 1]);
      if (layer.kind === "areas") layer.drawn.path.closePath();
    }
  }
  pen.save();
  pen.transform(view.scale, 0, 0, -view.scale, ...toScreen(view, 0, 0));
  pen.lineJoin = "round";
  pen.lineCap = layer.width_px > 2 ? "round" : "butt";
  pen.lineWidth = layer.width_m ?? layer.width_px / view.scale;
  pen.fillStyle = layer.fill ?? "transparent";
  if (layer.fill) pen.fill(layer.drawn.path, "evenodd");
  // Lines that lie closer than they are wide would hide what is under them.
  if (layer.apart_m && view.group == null) pen.globalAlpha = Math.min(1, (layer.apart_m * view.scale) / 6);
  pen.stroke(layer.drawn.path);
  pen.restore();
  if (layer.arrows) drawArrows(pen, layer, view);
}

function drawArrows(pen, layer, view) {
  const taken = new Set();
  const reach = Math.hypot(view.width, view.height) / 2;
  pen.beginPath();
  for (const xy of pathsOf(layer, view.group)) {
    for (let at = 2, flown = 0; at < xy.length; at += 2) {
      const [[x, y], [toX, toY]] = [toScreen(view, xy[at - 2], xy[at - 1]), toScreen(view, xy[at], xy[at + 1])];
      const length = Math.hypot(toX - x, toY - y);
      const [dx, dy] = [(toX - x) / length, (toY - y) / length];
      const nearest = (view.width / 2 - x) * dx + (view.height / 2 - y) * dy;
      const first = Math.ceil((flown + Math.max(0, nearest - reach)) / ARROW_EVERY_PX - 0.5) + 0.5;
      for (let along = first * ARROW_EVERY_PX - flown; along < Math.min(length, nearest + reach); along += ARROW_EVERY_PX) {
        const [tipX, tipY] = [x + dx * along, y + dy * along];
        const square = `${Math.floor(tipX / 28)} ${Math.floor(tipY / 28)}`;
        if (!inView(view, [tipX, tipY]) || taken.has(square)) continue;
        taken.add(square);
        pen.moveTo(tipX, tipY);
        pen.lineTo(tipX - 9 * dx + 4 * dy, tipY - 9 * dy - 4 * dx);
        pen.lineTo(tipX - 9 * dx - 4 * dy, tipY - 9 * dy + 4 * dx);
      }
      flown += length;
    }
  }
  pen.fill();
}

// A marker is its x, y, picture, title, and then names and values, the last four as indexes into the layer's texts.
function markersInView(layer, view) {
  return layer.markers.filter(([x, y]) => inView(view, toScreen(view, x, y)));
}

function drawMarkers(pen, layer, view) {
  const markers = markersInView(layer, view);
  if (markers.length > MOST_MARKERS) return "Zoom in to see each marker";
  pen.beginPath();
  for (const [x, y] of markers.map((marker) => toScreen(view, ...marker))) {
    pen.moveTo(x + 5, y);
    pen.arc(x, y, 5, 0, 2 * Math.PI);
  }
  for (const [colour, width] of [["#fff", 3.5], [layer.colour, 2]]) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
  }
  for (const marker of layer.labelled && markers.length < 20 ? markers : []) {
    const [x, y] = toScreen(view, ...marker);
    pen.textAlign = x < view.width / 2 ? "left" : "right";
    drawText(pen, layer.texts[marker[3]], x + (x < view.width / 2 ? 9 : -9), y + 4);
  }
}

function drawText(pen, text, x, y) {
  Object.assign(pen, { font: "13px system-ui, sans-serif", strokeStyle: "#fff", fillStyle: "#000", lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function drawScale(pen, view, hint) {
  const most = Math.min(140, view.width / 3) / view.scale;
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = power * [5, 2, 1].find((step) => step * power <= most);
  const [width, y] = [metres * view.scale, view.height - 10];
  const bar = new Path2D(`M10 ${y - 6}v6h${width}v-6`);
  for (const [colour, thickness] of [["#fff", 5], ["#000", 2]]) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness }).stroke(bar);
  }
  const label = metres < 1 ? `${Math.round(100 * metres)} cm` : metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
  pen.textAlign = "left";
  drawText(pen, label, 16, y - 6);
  if (hint) drawText(pen, hint, 10, y - 24);
  pen.textAlign = "right";
  drawText(pen, "↑ north", view.width - 8, y);
}

const DRAW = { tiles: drawTiles, areas: drawPaths, lines: drawPaths, markers: drawMarkers };
