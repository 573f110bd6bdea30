// Calls the API. Addresses are relative, so that a proxy may serve halod under any path.
import { byId, make } from "./dom.js";

const TOKEN = "halod-token";
const LARGEST_BUFFERED_DOWNLOAD = 256e6;

let asking = null;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

const credentials = () => (hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {});

function askForToken() {
  asking ??= new Promise((resolve) => {
    const dialog = byId("token-dialog");
    byId("token-error").hidden = !hasToken();
    byId("token").value = "";
    dialog.onclose = () => {
      if (!byId("token").checkValidity()) return dialog.showModal();
      sessionStorage.setItem(TOKEN, byId("token").value.trim());
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

function failure(code, text) {
  try {
    const { error } = JSON.parse(text);
    return Object.assign(new Error(error.message), error);
  } catch {
    return new Error(code ? `The server answered ${code}.` : "The server does not answer.");
  }
}

function address(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== "")).toString();
  return text ? `${path}?${text}` : path;
}

export async function request(method, path, { query, body, headers } = {}) {
  for (;;) {
    const offered = sessionStorage.getItem(TOKEN);
    const options = { method, body: body && JSON.stringify(body), headers: { ...headers, ...credentials() } };
    const answer = await fetch(address(path, query), options).catch(() => Promise.reject(failure(0)));
    if (answer.ok) return answer;
    if (answer.status !== 401) throw failure(answer.status, await answer.text());
    if (offered === sessionStorage.getItem(TOKEN)) await askForToken();
  }
}

export const call = async (...parts) => (await request(...parts)).json();

// Null if there is none.
export function findArray(id) {
  return call("GET", `v1/arrays/${id}`).catch((error) => (error.code === 404 ? null : Promise.reject(error)));
}

export async function freeName(wish) {
  const stem = wish.replace(/[^\w.-]+/g, "-").replace(/^[_.-]+|-+$/g, "").slice(0, 120) || "array";
  for (let count = 1; ; count++) {
    const name = count === 1 ? stem : `${stem}-${count}`;
    if (!(await findArray(name))) return name;
  }
}

// fetch cannot tell how far an upload has come.
export function upload(id, file, query, onProgress) {
  return new Promise((resolve, reject) => {
    const transfer = new XMLHttpRequest();
    transfer.open("PUT", address(`v1/arrays/${id}/data`, { palette: "colours", ...query }));
    for (const header of Object.entries(credentials())) transfer.setRequestHeader(...header);
    transfer.upload.onprogress = (event) => onProgress(event.loaded / Math.max(event.total, 1));
    transfer.onloadend = () =>
      transfer.status === 201
        ? resolve(JSON.parse(transfer.responseText))
        : reject(failure(transfer.status, transfer.responseText));
    transfer.send(file);
  });
}

// Gives the job once it has succeeded.
export async function runJob(body, onProgress) {
  let job = await call("POST", "v1/jobs", { body, query: { wait: "200ms" } });
  dispatchEvent(new Event("changed"));
  while (!job.done) {
    onProgress(job.progress);
    job = await call("GET", `v1/jobs/${job.id}`, { query: { wait: "200ms" } });
  }
  if (job.error) throw new Error(job.error.message);
  return job;
}

// The caller revokes `url`.
export async function preview(array, query) {
  const answer = await request("GET", `v1/arrays/${array.id}/preview.png`, { query });
  const header = (name) => answer.headers.get(`Halod-${name}`) ?? "";
  const [min, max, region, colours] = ["Min", "Max", "Region", "Colours"].map(header);
  return { url: URL.createObjectURL(await answer.blob()), min, max, region, colours };
}

// A link streams to the disk, but can neither carry the token nor show an error.
export async function download(array, format, extension) {
  const path = `v1/arrays/${array.id}/data`;
  const link = make("a", { href: address(path, { format }), download: `${array.id}.${extension}` });
  if (hasToken() || array.bytes <= LARGEST_BUFFERED_DOWNLOAD) {
    link.href = URL.createObjectURL(await (await request("GET", path, { query: { format } })).blob());
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
  link.click();
}
