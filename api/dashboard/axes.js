// A box to tick for each axis that a filter is to run along.
import { byId, make } from "./dom.js";

let offeredFor = null;

// Ticks those that the server would take. The user's choice lasts while the same array is shown.
export function offerAxes(array) {
  if (array?.etag === offeredFor) return;
  offeredFor = array?.etag;
  const boxes = (array?.shape ?? []).map((_, axis) => {
    const box = make("input", { type: "checkbox", value: axis, checked: array.default_axes.includes(axis) });
    return make("label.row", {}, box, array.dims?.[axis] ?? `axis ${axis}`);
  });
  byId("axes").hidden = boxes.length < 2;
  byId("axes").querySelector("div").replaceChildren(...boxes);
}

// Undefined for an array of one axis, where there is nothing to choose.
export function chosenAxes() {
  if (byId("axes").hidden) return undefined;
  const axes = [...byId("axes").querySelectorAll(":checked")].map((box) => Number(box.value));
  if (axes.length === 0) throw new Error("Tick at least one axis to filter along.");
  return axes;
}
