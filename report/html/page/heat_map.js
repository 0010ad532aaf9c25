// Nodes by benchmark. Racks stand side by side, and wrap into bands like the words of a paragraph.

import { addCursor, cellPainter, fillUpright, fitted, onWidth, prepareCanvas } from "./cells.js";
import { detailOf, nodeGroups, rackOf, report, tables, verdictOfLetter } from "./data.js";
import { addressOf, aside, badge, colour, div, html, legend, pageTitle, span } from "./elements.js";
import { formatDeviation, formatNumber } from "./words.js";

/** @typedef {{name: string, nodes: FleetNode[]}} NodeGroup */

/** The colour of a character of a node's `heat`.
 * @param {string} letter */
export function heatLook(letter) {
  if (letter === ".") return "absent";
  if (letter === "u") return "uncompared";
  if (letter === "p") return "shared";
  if (letter === "w") return "waived";
  return verdictOfLetter(letter) ?? `heat${Math.floor(Number(letter) / 2)}`;
}

/** Telemetry and settings have a cell only where they have a finding.
 * @param {string} letter @param {string} benchmark */
export function heatMeaning(letter, benchmark) {
  if (letter === ".")
    return ["telemetry", "watch", "node-settings"].includes(benchmark) ? "no finding" : "not measured";
  if (letter === "w") return "waived";
  if (letter === "u") return "measured, with no criterion";
  if (letter === "p") return "behind a shared part that is at fault";
  return verdictOfLetter(letter) ?? (letter === "9" ? "at or past the band's edge" : "within the band");
}

/** The first row is the node's verdict, which need not come from any one benchmark. */
const heatRows = ["verdict", ...report.benchmarks];

/** @param {FleetNode} node @param {number} row */
function isFlaggedCell({ verdict, heat }, row) {
  return row > 0 ? "dsip".includes(heat[row - 1]) : verdict !== "healthy" && !/[dsi]/.test(heat);
}

/** @param {FleetNode} node */
function hasFinding({ verdict, heat }) {
  return verdict !== "healthy" || heat.includes("p");
}

/** @param {FleetNode} node @param {number} benchmark */
function describeCell(node, benchmark) {
  const heading = div("row", span("name", node.name), span("muted", rackOf(node)), badge(node.verdict));
  if (benchmark < 0) return [heading, node.reason];
  const { results, subjects } = detailOf(node);
  const name = report.benchmarks[benchmark];
  const found = subjects?.find((subject) => subject.benchmark === name)?.findings[0].message;
  const result = results?.[benchmark];
  let weakest = "";
  if (result) {
    const [metric, place, value, percent] = result;
    const { metric: title, unit } = tables.metrics[metric];
    weakest = `${tables.places[place].name} ${title}: ${formatNumber(value)} ${unit}`;
    if (percent !== null) weakest += ` (${formatDeviation(percent / 100)})`;
  }
  return [heading, div("", `${name}: ${heatMeaning(node.heat[benchmark], name)}`), div("muted", found ?? weakest)];
}

/** Where each node stands, and each rack's label. A rack is split only if no band could hold it.
 * @param {NodeGroup[]} groups @param {number} left @param {number} right @param {number} cell */
function layOutBands(groups, left, right, cell) {
  const rackGap = 10;
  const labelRoom = 3 * cell;
  /** @type {{node: FleetNode, band: number, x: number}[]} */
  const columns = [];
  /** @type {{first: number, labels: {name: string, x: number, width: number}[]}[]} */
  const bands = [];
  const most = Math.max(1, Math.floor((right - left) / cell));
  let x = Infinity;
  for (const { name, nodes } of groups) {
    for (let first = 0; first < nodes.length; first += most) {
      const part = nodes.slice(first, first + most);
      const width = Math.max(part.length * cell, labelRoom);
      if (x + width > right) {
        bands.push({ first: columns.length, labels: [] });
        x = left;
      }
      bands[bands.length - 1].labels.push({ name, x, width });
      for (const [i, node] of part.entries()) columns.push({ node, band: bands.length - 1, x: x + i * cell });
      x += width + rackGap;
    }
  }
  return { columns, bands };
}

/** @param {NodeGroup[]} groups @param {number} width @param {HTMLElement} parent @param {string} chosen */
function drawHeatMap(groups, width, parent, chosen) {
  const count = groups.reduce((sum, group) => sum + group.nodes.length, 0);
  const named = count <= 400;
  const row = named ? 20 : 14;
  const ruler = prepareCanvas(html("canvas"), 1, 1);
  /** @param {string[]} texts @param {number} most */
  const widest = (texts, most) =>
    Math.ceil(Math.min(most, Math.max(0, ...texts.map((text) => ruler.measureText(text).width))));
  const left = widest(heatRows, Math.min(220, width / 3)) + 12;
  const names = named
    ? widest(
        groups.flatMap(({ nodes }) => nodes.map((node) => node.name)),
        130,
      ) + 8
    : 0;
  const top = 22;
  const bottom = top + heatRows.length * row;
  const height = bottom + names + 18;
  // Cells widen for as long as that takes no more bands.
  const narrowest = named ? 17 : count <= 2500 ? 10 : 6;
  const fewest = layOutBands(groups, left, width, narrowest).bands.length;
  let cell = narrowest;
  while (cell < narrowest * 1.6 && layOutBands(groups, left, width, cell + 1).bands.length === fewest) cell++;
  const { columns, bands } = layOutBands(groups, left, width, cell);

  /** @param {HTMLCanvasElement} canvas @param {number} band */
  const draw = (canvas, band) => {
    const context = prepareCanvas(canvas, width, height);
    const own = columns.slice(bands[band].first, bands[band + 1]?.first);
    context.textAlign = "right";
    heatRows.forEach((name, i) => {
      context.fillText(fitted(context, name, left - 10), left - 8, top + (i + 0.5) * row);
    });
    for (const { node, x } of named ? own : []) {
      context.fillStyle = colour(node.verdict === "healthy" ? "muted" : `${node.verdict}-text`);
      fillUpright(context, fitted(context, node.name, names - 6), x + cell / 2, bottom + 5);
    }
    context.textAlign = "left";
    context.font = `600 ${context.font}`;
    context.fillStyle = colour("text");
    for (const label of bands[band].labels) context.fillText(fitted(context, label.name, label.width + 6), label.x, 11);
    const paint = cellPainter(context);
    for (const { node, x } of own) {
      paint(node.verdict === "healthy" ? "heat1" : node.verdict, { x, y: top, width: cell, height: row - 4 });
      for (let i = 1; i < heatRows.length; i++)
        paint(heatLook(node.heat[i - 1]), { x, y: top + i * row, width: cell, height: row });
    }
  };
  // Only the bands near the window have pixels: all of a large fleet's would take gigabytes.
  const canvases = bands.map(() => html("canvas", { width: 0, height: 0 }));
  const watcher = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        const canvas = /** @type {HTMLCanvasElement} */ (target);
        if (isIntersecting) draw(canvas, canvases.indexOf(canvas));
        else canvas.width = 0;
      }
    },
    { rootMargin: "600px" },
  );
  for (const canvas of canvases) {
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    watcher.observe(canvas);
  }

  const area = div("cells", canvases);
  parent.replaceChildren(area);
  const moveTo = addCursor(area, {
    label: "Heat map of nodes by benchmark",
    size: [columns.length, heatRows.length],
    cellAt(x, y) {
      const band = Math.floor(y / height);
      const line = Math.floor(((y % height) - top) / row);
      const column = columns.findIndex((one) => one.band === band && x >= one.x && x < one.x + cell);
      return column >= 0 && line >= 0 && line < heatRows.length ? [column, line] : undefined;
    },
    boxOf: ([column, line]) => {
      const { x, band } = columns[column];
      return { x, y: band * height + top + line * row, width: cell, height: row };
    },
    describe: ([column, line]) => describeCell(columns[column].node, line - 1),
    open: ([column]) => location.assign(addressOf("node", columns[column].node.name)),
    isFlagged: ([column, line]) => isFlaggedCell(columns[column].node, line),
  });
  const start = columns.findIndex(({ node }) => node.name === chosen);
  if (start < 0) return;
  area.focus({ preventScroll: true });
  moveTo([start, columns[start].node.heat.search(/[dsi]/) + 1]);
}

/** @param {string} chosen The node to put the cursor on. */
export function heatMapView(chosen) {
  const all = nodeGroups();
  const holder = html("div");
  const only = html("input", { type: "checkbox", change: () => draw(holder.clientWidth, "") });
  /** @param {number} width @param {string} start */
  const draw = (width, start) => {
    const groups = all.filter(({ nodes }) => !only.checked || nodes.some(hasFinding));
    if (groups.length > 0) drawHeatMap(groups, width, holder, start);
    else holder.replaceChildren(aside("There is nothing to show."));
  };
  onWidth(holder, (width) => draw(width, chosen));
  const order = report.racks.length > 0 ? "Nodes are ordered by rack." : "With --topology, nodes are ordered by rack.";
  return [
    pageTitle(
      "Heat map",
      `A cell is a node's weakest result in one benchmark. ${order} Click one, or use the arrow keys, N for the next finding, and Enter.`,
    ),
    div(
      "card",
      div(
        "row spread",
        legend([
          ["ramp", "Healthy: from typical to nearly flagged"],
          ["cell suspect", "Suspect"],
          ["cell defective", "Defective"],
          ["cell inconclusive", "Inconclusive"],
          ["cell shared", "Behind a faulty switch or store"],
          ["cell waived", "Waived"],
          ["cell uncompared", "No criterion"],
          ["cell absent", "Not measured"],
        ]),
        report.racks.length > 0 && html("label", {}, only, " Only racks with findings"),
      ),
      holder,
    ),
  ];
}
