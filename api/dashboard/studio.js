// From a file to a filtered result: the upload, the sample and the filter's form.
import { chosenAxes, offerAxes } from "./axes.js";
import { pointAtFault, startCodeBox } from "./code.js";
import { action, byId, make } from "./dom.js";
import { findArray, freeName, hasToken, runJob, upload } from "./server.js";
import { bytes, cellRate, seconds } from "./units.js";
import { currentInput, showInput, showJob } from "./viewer.js";

const SIGMA = { field: "sigma", name: "Sigma", value: 3 };
const SIZE = { field: "size", name: "Window", value: 5 };
// Those without an amount cannot skip missing cells either: they have negative weights, or the user's code.
const FILTERS = {
  gaussian: SIGMA, mean: SIZE, median: SIZE, mode: SIZE, minimum: SIZE, maximum: SIZE, stddev: SIZE,
  sobel: null, laplace: null, map: null,
};

const results = new Map(); // This page's own results by the name that they wished for, which a new run may replace.
let busy = false;
let lastFile = null;

const tell = (text) => (byId("outcome").textContent = text);

function followInput() {
  byId("run").disabled = !currentInput();
  offerAxes(currentInput());
}

// A number of cells, or a text with its unit.
function readAmount() {
  const text = byId("amount").value.trim();
  return text && Number.isFinite(Number(text)) ? Number(text) : text;
}

// `work` is given a function to report progress to, and gives the words for its outcome.
async function busyWith(doing, work) {
  if (busy) throw new Error("The last task is still under way. Wait for it, or cancel its job.");
  const bar = byId("activity");
  busy = true;
  bar.removeAttribute("value");
  bar.hidden = false;
  tell(doing);
  try {
    tell(await work((progress) => (bar.value = progress)));
  } catch (error) {
    tell("");
    throw error;
  } finally {
    busy = false;
    bar.hidden = true;
  }
}

function send(file, variable = "") {
  return busyWith(`Uploading ${file.name}`, async (onProgress) => {
    const id = await freeName(variable || file.name.replace(/\.[^.]*$/, ""));
    const array = await upload(id, file, { variable }, onProgress).catch((error) => {
      lastFile = file;
      byId("variable-form").hidden = error.field !== "variable";
      throw new Error(`${file.name}: ${error.message}`);
    });
    byId("variable-form").hidden = true;
    await showInput(array);
    byId("op").focus();
    return `Uploaded ${file.name}: ${bytes(array.bytes)}.`;
  });
}

// Hills of three sizes, under noise.
function makeSample() {
  return busyWith("Making a sample", async (onProgress) => {
    const output = await freeName("sample");
    const noise = (seed, stddev) => ({
      op: "random", shape: [600, 760], dtype: "float32", distribution: "normal", seed, stddev,
    });
    const add = { op: "add", array: output };
    for (const steps of [
      [noise(7, 170), { op: "gaussian", sigma: 48, boundary: "wrap" }],
      [noise(8, 18), { op: "gaussian", sigma: 13, boundary: "wrap" }, add],
      [noise(9, 1.6), add],
    ]) {
      await runJob({ steps, output, overwrite: steps.includes(add) }, onProgress);
    }
    await showInput(await findArray(output));
    byId("run").focus();
    return "Somewhere in that noise are hills. Run a filter.";
  });
}

function showRecipe(job) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const token = hasToken() ? ' -H "Authorization: Bearer $TOKEN"' : "";
  const url = new URL("v1/jobs?wait=1h", location).href;
  byId("recipe").hidden = false;
  byId("recipe").querySelector("pre").textContent = `curl${token} ${quoted(url)} -d ${quoted(JSON.stringify(job))}`;
}

function run() {
  const [input, op] = [currentInput().id, byId("op").value];
  const step = { op, axes: chosenAxes(), boundary: byId("boundary").value };
  if (FILTERS[op]) Object.assign(step, { [FILTERS[op].field]: readAmount(), nan: byId("holes").value });
  if (op === "map") step.code = byId("code").value;
  return busyWith(`Running ${op}`, async (onProgress) => {
    const wish = `${input}-${op}`;
    const last = results.get(wish);
    const overwrite = Boolean(last) && (await findArray(last.id))?.etag === last.etag;
    const output = overwrite ? last.id : await freeName(wish);
    const { request, metrics } = await runJob({ input, steps: [step], output, overwrite }, onProgress).catch(pointAtFault);
    results.set(wish, await findArray(output));
    showRecipe({ input, steps: [step], output, overwrite: true });
    await showJob(request);
    return `Done in ${seconds(metrics.run_seconds)}: ${cellRate(metrics.cells_per_second)}.`;
  });
}

function chooseFilter() {
  const amount = FILTERS[byId("op").value];
  byId("amount-label").hidden = byId("holes-label").hidden = byId("amount").disabled = !amount;
  byId("code-box").hidden = byId("code").disabled = byId("op").value !== "map";
  if (!amount || byId("amount-name").textContent === amount.name) return;
  byId("amount-name").textContent = amount.name;
  byId("amount").value = amount.value;
}

function takeDrops() {
  const mark = (over) => document.body.classList.toggle("dropping", over);
  addEventListener("dragover", (event) => {
    event.preventDefault();
    mark(event.dataTransfer.types.includes("Files"));
  });
  addEventListener("dragleave", () => mark(false));
  addEventListener("drop", action(async (event) => {
    mark(false);
    for (const file of [...event.dataTransfer.files]) await send(file);
  }));
}

export function startStudio() {
  byId("op").append(...Object.keys(FILTERS).map((op) => make("option", { value: op }, op === "map" ? "your code" : op)));
  byId("op").onchange = chooseFilter;
  byId("filter-form").onsubmit = action(run);
  byId("variable-form").onsubmit = action(() => send(lastFile, byId("variable").value));
  byId("sample").onclick = action(makeSample);
  byId("choose").onclick = () => byId("file").click();
  byId("file").onchange = action(({ target }) => send(target.files[0]).finally(() => (target.value = "")));
  addEventListener("viewed", followInput);
  chooseFilter();
  startCodeBox();
  takeDrops();
}
