"use strict";
// The server holds every answer. This page holds only what is on show.
const SURROUNDINGS = 22; // cells across the close view
const WHOLE_PX = 1400; // a small photo is drawn this wide, so that its marks stay sharp
const element = (id) => document.getElementById(id);
const photos = new Map();
let state, asked, shown, result;
let busy = true, clicked = false, tinted = true, views = 0;

function picture(address) {
  const image = new Image();
  image.src = address;
  return image.decode().then(() => image);
}

function photo(piece) {
  if (!photos.has(piece)) {
    if (photos.size > 8) photos.delete(photos.keys().next().value);
    photos.set(piece, picture(`photo/${piece}`).catch((error) => { photos.delete(piece); throw error; }));
  }
  return photos.get(piece);
}

function ring(pen, x, y, radius, width, fill) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  for (const [colour, lineWidth] of [["#000", 2 * width], ["#fff", width]]) {
    Object.assign(pen, { strokeStyle: colour, lineWidth }).stroke();
  }
  if (fill) Object.assign(pen, { fillStyle: fill }).fill();
}

async function drawClose() {
  const canvas = element("close"), pen = canvas.getContext("2d"), image = asked && await photo(asked[0]);
  pen.clearRect(0, 0, canvas.width, canvas.height);
  if (!image) return;
  const side = Math.min(SURROUNDINGS * state.cellPx, image.width, image.height), zoom = canvas.width / side;
  const [left, top] = [image.width, image.height].map((length, axis) =>
    Math.max(0, Math.min(asked[axis + 1] - side / 2, length - side)));
  pen.imageSmoothingQuality = "high";
  pen.drawImage(image, left, top, side, side, 0, 0, canvas.width, canvas.height);
  const [x, y] = [(asked[1] + 0.5 - left) * zoom, (asked[2] + 0.5 - top) * zoom];
  ring(pen, x, y, 1.4 * state.cellPx * zoom, 2);
  ring(pen, x, y, 2.5, 1.5, "#fff");
}

async function drawWhole() {
  const canvas = element("whole"), image = await photo(shown), zoom = Math.max(1, WHOLE_PX / Math.max(image.width, image.height));
  Object.assign(canvas, { width: image.width * zoom, height: image.height * zoom });
  const pen = canvas.getContext("2d");
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  if (tinted) {
    pen.globalAlpha = 0.5;
    pen.drawImage(result, 0, 0, canvas.width, canvas.height);
    pen.globalAlpha = 1;
    for (const [piece, x, y, label] of state.marks) {
      if (piece === shown) ring(pen, (x + 0.5) * zoom, (y + 0.5) * zoom, 7, 4, `#${state.colours[label]}`);
    }
  }
  if (asked && asked[0] === shown) ring(pen, asked[1] * zoom, asked[2] * zoom, 2.2 * state.cellPx * zoom, 3);
  element("name").textContent = `${state.photos[shown]} (${shown + 1} of ${state.photos.length})`;
}

function writeText() {
  const count = state.marks.length;
  const tally = state.classes.map((name, label) => `${state.marks.filter((mark) => mark[3] === label).length} ${name}`);
  const advice = (count >= state.enough / 2 || !asked) && state.lacking
    || (count < state.enough && asked ? `About ${state.enough} are enough.` : "Mend any mistakes, then train.");
  element("prompt").textContent = !asked ? "No questions are left" : clicked ? "What did you click on?" : "What is at the dot?";
  element("count").textContent = `${count} saved: ${tally.join(", ")}. ${advice}`;
  Object.assign(element("progress"), { max: state.enough, value: count });
  for (const button of [...element("classes").children, element("skip")]) button.disabled = !asked;
  element("undo").disabled = !state.canUndo;
  element("train").classList.toggle("ready", !state.lacking && (count >= state.enough || !asked));
}

async function show(piece) {
  [result] = await Promise.all([picture(`result/${piece}?${++views}`), photo(piece), asked && photo(asked[0])]);
  shown = piece;
  await Promise.all([drawClose(), drawWhole()]);
  writeText();
}

async function send(action, request) {
  const reply = await fetch(action, request && { method: "POST", body: JSON.stringify(request) });
  if (!reply.ok) throw Object.assign(new Error(await reply.text()), { explained: true });
  state = await reply.json();
  [asked, clicked] = [state.question, false];
}

function warn(message) {
  Object.assign(element("alert"), { textContent: message, hidden: !message });
}

// A key pressed before the next plant is on show would answer for a plant that nobody has seen, so it is dropped.
async function once(work) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    warn("");
    await work();
  } catch (error) {
    warn(error.explained ? error.message
      : "Spotwing has stopped, so that last step was not saved. All earlier answers were: run the same command again.");
  }
  document.body.ariaBusy = busy = false;
}

const answer = (label) => once(async () => {
  const [piece] = asked;
  await send("answer", { spot: asked, label });
  await show(piece); // the photo just answered stays on show, so that the change can be seen
});

function addButtons() {
  for (const label of [...state.classes.keys()].slice(1).concat(0)) {
    const button = element("classes").appendChild(document.createElement("button"));
    const key = ["n", "c", "w"][label] ?? `${label - 1}`;
    button.append(`${label ? state.classes[label] : "no plant"} `);
    button.appendChild(document.createElement("kbd")).textContent = key.toUpperCase();
    button.style.setProperty("--colour", `#${state.colours[label]}`);
    button.dataset.key = key;
    button.onclick = () => answer(label);
  }
}

element("skip").onclick = () => once(async () => {
  await send(...clicked ? ["state"] : ["skip", { spot: asked }]);
  await show(shown);
});
element("undo").onclick = () => once(async () => {
  await send("undo", {});
  await show(asked ? asked[0] : shown);
});
element("train").onclick = () => once(async () => {
  await send("train", {});
  document.querySelector("main").remove();
  warn("Training has begun, and takes a few minutes. The verdict will be in the terminal. You can close this tab.");
});
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  element(id).onclick = () => once(() => show((shown + step + state.photos.length) % state.photos.length));
}
element("tint").onclick = () => once(() => {
  element("tint").ariaPressed = tinted;
  tinted = !tinted;
  return drawWhole();
});
element("whole").onclick = (event) => once(async () => {
  const box = element("whole").getBoundingClientRect(), image = await photo(shown);
  const pixel = (share, length) => Math.max(0, Math.min(Math.floor(share * length), length - 1));
  asked = [shown, pixel((event.clientX - box.left) / box.width, image.width), pixel((event.clientY - box.top) / box.height, image.height)];
  clicked = true;
  await Promise.all([drawClose(), drawWhole()]);
  writeText();
  element("asking").scrollIntoView({ block: "nearest" });
});
document.onkeydown = (event) => {
  const chord = event.ctrlKey || event.metaKey, key = event.key.toLowerCase();
  const wanted = chord ? key === "z" && "u" : key;
  const button = [...document.querySelectorAll("button")].find((each) => each.dataset.key === wanted);
  if (button && !event.repeat && !event.altKey) {
    event.preventDefault();
    button.click();
  }
};

busy = false;
once(async () => {
  await send("state");
  addButtons();
  await show(asked ? asked[0] : 0);
});
