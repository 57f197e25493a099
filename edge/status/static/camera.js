"use strict";
// The camera's picture, and trying the model and saving frames while the vehicle is on the ground.

let chosen = false; // whether the user has set the box, which otherwise follows the link
const trialHeight = () => (!byId("trial").hidden && byId("trying").checked ? Number(byId("height").value) : 0);
const save = () => fetch(`save?${trialHeight()}`, { method: "POST", headers: { "X-Requested-With": "status-page" } }).catch(() => {});

function showFrame(jpeg) {
  const frame = byId("frame");
  frame.hidden = !jpeg;
  byId("no-frame").hidden = !!jpeg;
  if (jpeg) {
    URL.revokeObjectURL(frame.src);
    frame.src = URL.createObjectURL(jpeg);
  }
}

function trialText({ gsd_mm: gsdMm, suits_model: suits, saved, full, folder }) {
  if (!gsdMm) return "";
  const scale = gsdMm.toPrecision(3);
  return [
    suits ? "" : `At ${scale} mm a pixel, this height is outside the model's range.`,
    full ? "There is no room for more frames." : "",
    saved ? `${saved} saved. Then run: spotwing teach ${folder} --gsd-mm ${scale} --crop NAME --out FILE` : "",
  ].join(" ");
}

followers.push(() => {
  byId("camera").hidden = status.frames_per_s == null;
  byId("trial").hidden = status.flying !== false || !status.camera?.can_try;
  if (!status.frames_per_s) showFrame(null);
  if (byId("trial").hidden) return;
  byId("height").defaultValue = status.working_height_m;
  if (!chosen) byId("trying").checked = !status.linked;
  byId("saving").hidden = !byId("trying").checked;
  fill(byId("saved"), trialText(status.camera));
});

byId("trying").onchange = () => (chosen = true);
byId("save").onclick = save;
setInterval(() => byId("repeat").checked && trialHeight() && save(), 2000);
poll(() => `frame.jpg?${trialHeight()}`, 500, (response) => response.blob(), (jpeg) => showFrame(status.frames_per_s && jpeg));
