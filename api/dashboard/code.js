// The box for the user's own stencil.
import { byId } from "./dom.js";

// If the server's refusal names a place in the code, selects it. Throws the error on either way.
export function pointAtFault(error) {
  const place = error.field === "steps[0].code" && /line (\d+), column (\d+)/.exec(error.message);
  if (place) {
    const box = byId("code");
    const earlierLines = box.value.split("\n").slice(0, place[1] - 1);
    const at = earlierLines.reduce((length, line) => length + line.length + 1, place[2] - 1);
    box.focus();
    box.setSelectionRange(at, at + 1);
  }
  throw error;
}

export function startCodeBox() {
  byId("code").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("run").click();
  };
}
