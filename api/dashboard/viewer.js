// An input beside its output.
import { action, byId, framedImage, make } from "./dom.js";
import { downloadRow } from "./downloads.js";
import { findArray, preview } from "./server.js";
import { rangeEnds, shapeAndType } from "./units.js";

const SIZE = 768;
const COLOURINGS = { rgb: "red, green and blue", palette: "the file's palette" };
const KEEPS_SCALE = new Set(["gaussian", "mean", "median", "minimum", "maximum", "percentile", "slice", "transpose"]);
const HINTS = { input: "Drop a file, try the sample, or pick an array below.", output: "Pick a filter, and run it." };

let shown = { input: null, output: null };
let slices = new Map(); // The index on each axis that the pictures do not span.
let drawing = 0;

export const currentInput = () => shown.input;

function fill(side, picture) {
  const [figure, array] = [byId(side), shown[side]];
  URL.revokeObjectURL(figure.querySelector("img")?.src);
  if (!array) return figure.replaceChildren(make("div.picture.blank.faint", {}, HINTS[side]));
  const [low, high] = rangeEnds(Number(picture.min), Number(picture.max));
  const legend = picture.colours in COLOURINGS ? [COLOURINGS[picture.colours]] : [low, make("span.ramp"), high];
  const about = shapeAndType(array) + (array.dims ? ` (${array.dims.join(", ")})` : "");
  const name = make("span.name", {}, make("strong", { title: array.id }, array.id), make("span.faint", {}, about));
  figure.replaceChildren(
    make("div.picture", {}, framedImage(picture.url, `Preview of ${array.id}`)),
    make("div.legend.row.faint", {}, ...legend),
    make("figcaption.row", {}, name),
    downloadRow(array),
  );
}

function addSliders(array, region) {
  region.split(",").forEach((term, axis) => {
    if (!term || term.includes(":") || array.shape[axis] === 1) return;
    const slider = make("input", { type: "range", min: 0, max: array.shape[axis] - 1, value: term });
    const index = make("span.faint", {}, term);
    slider.oninput = () => (index.textContent = slider.value);
    slider.onchange = action(() => slices.set(axis, slider.value) && draw());
    byId("slices").append(make("label.row", {}, array.dims?.[axis] ?? `axis ${axis}`, slider, index));
  });
}

async function draw() {
  const turn = ++drawing;
  const { input, output } = shown;
  const leader = input ?? output;
  const region = leader.shape.map((_, axis) => slices.get(axis) ?? ":").join();
  const look = (array, more) =>
    array && preview(array, { size: SIZE, region: `${array.shape}` === `${leader.shape}` ? region : "", ...more });
  const before = await look(input);
  const after = await look(output, before && byId("same-scale").checked ? { min: before.min, max: before.max } : {});
  if (turn !== drawing) return [before, after].forEach((picture) => URL.revokeObjectURL(picture?.url));
  fill("input", before);
  fill("output", after);
  if (!byId("slices").hasChildNodes()) addSliders(leader, (before ?? after).region);
}

async function show(input, output) {
  if (!input || input.etag !== shown.input?.etag) {
    slices = new Map();
    byId("slices").replaceChildren();
  }
  shown = { input, output };
  byId("same-scale-label").hidden = !(input && output);
  dispatchEvent(new Event("viewed"));
  await draw();
  byId("studio").scrollIntoView({ block: "nearest" });
}

export const showInput = (array) => show(array, null);

export async function showJob({ input, steps, output }) {
  const [before, after] = await Promise.all([input && input !== output ? findArray(input) : null, findArray(output)]);
  if (!after) throw new Error(`${output} has been deleted.`);
  byId("same-scale").checked = steps.every((step) => KEEPS_SCALE.has(step.op) && !step.order);
  await show(before, after);
}

byId("same-scale").onchange = action(draw);
fill("input");
fill("output");
