// The formats that can hold an array, as a row of buttons. The server has the last word, and says why if it refuses.
import { button, make } from "./dom.js";
import { download } from "./server.js";

const MOST_TEXT_CELLS = 1e6;

function factsOf({ shape, dtype, attributes }) {
  const cells = shape.reduce((a, b) => a * b);
  const raster = cells > 0 && (shape.length === 2 || shape.length === 3);
  const bands = shape.length === 3 ? Math.min(shape[0], shape[2]) : 1;
  // A picture's floats are rounded to its own depth.
  const depth = { bool: 1, int8: 16, uint8: 8, uint16: 16, int16: 16 }[dtype] ?? (dtype[0] === "f" && attributes.bits);
  const picture = raster && bands <= 4 && depth > 0 && dtype[0] !== "i";
  return { shape, dtype, cells, raster, bands, depth, picture, palette: attributes.palette };
}

const FORMATS = [
  ["npy", "npy", () => true],
  ["tiff", "tiff", ({ cells, shape }) => cells > 0 && shape.length > 1],
  ["cog", "cog.tif", ({ raster }) => raster],
  ["netcdf", "nc", () => true],
  ["fits", "fits", ({ cells }) => cells > 0],
  ["png", "png", ({ picture }) => picture],
  ["jpeg", "jpg", ({ picture, depth, bands, palette }) => picture && depth <= 8 && bands % 2 === 1 && !palette],
  ["jp2", "jp2", ({ raster, depth }) => raster && depth > 0],
  ["erdas", "img", ({ raster, dtype }) => raster && !dtype.endsWith("int64")],
  ["csv", "csv", ({ shape, cells }) => shape.length <= 2 && cells <= MOST_TEXT_CELLS],
  ["json", "json", ({ cells }) => cells <= MOST_TEXT_CELLS],
];

export function downloadRow(array) {
  const facts = factsOf(array);
  const buttons = FORMATS.filter(([, , holds]) => holds(facts)).map(([format, extension]) =>
    button(format, `Download ${array.id} as ${format}`, () => download(array, format, extension)),
  );
  return make("div.downloads.row", {}, make("span.faint", {}, "Download"), ...buttons);
}
