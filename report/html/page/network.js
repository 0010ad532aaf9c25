// Every measured pair of nodes, with the parts that the slow ones are blamed on.

import { addCursor, cellPainter, fillUpright, fitted, onWidth, prepareCanvas } from "./cells.js";
import { grouped, report } from "./data.js";
import {
  addressOf,
  aside,
  badge,
  card,
  colour,
  div,
  html,
  inBatches,
  legend,
  nodeLink,
  pageTitle,
  span,
  withCode,
} from "./elements.js";
import { sortableTable } from "./table.js";
import { counted, formatDeviation, formatNumber, formatTime } from "./words.js";

/** @param {Network} network @param {NodePair} pair */
function pairResult(network, [, , metric, observed, expected]) {
  if (observed === null) return "failed, or gave no answer";
  const against = expected === null ? "" : ` against ${formatNumber(expected)}`;
  return `${formatNumber(observed)}${against} ${network.metrics[metric].unit}`;
}

/** @param {Network["cells"][number] | undefined} cell */
function pairLook(cell) {
  if (!cell) return "absent";
  const [, , pairs, slow, [, , , , , deviation]] = cell;
  if (slow > 0) return 2 * slow > pairs ? "defective" : "suspect";
  return deviation === null ? "uncompared" : `heat${Math.max(0, Math.min(4, Math.floor(-deviation / 0.02)))}`;
}

/** @param {Network} network @param {number} group */
function groupName({ nodes, groups }, group) {
  const { first, last, rack, lastRack } = groups[group];
  if (first === last) return nodes[first];
  if (rack === "") return `${nodes[first]} to ${nodes[last]}`;
  return rack === lastRack ? rack : `${rack} to ${lastRack || nodes[last]}`;
}

/** Stretches of rows to put a name to: racks, or every few rows where racks are too many or not known.
 * @param {Network} network @param {number} cell */
function stretchesOf(network, cell) {
  const indexes = network.groups.map((_, i) => i);
  const racks = [...grouped(indexes, (i) => network.groups[i].rack)];
  const named = cell < 13 && racks.length > 1 && racks.length * 16 < indexes.length * cell;
  if (named) return racks.map(([rack, rows]) => ({ name: rack || "no rack", first: rows[0], count: rows.length }));
  const every = Math.ceil(13 / cell);
  return indexes.filter((i) => i % every === 0).map((first) => ({ name: groupName(network, first), first, count: 1 }));
}

/** @param {Network} network @param {number} width @param {HTMLElement} parent */
function drawMatrix(network, width, parent) {
  const count = network.groups.length;
  const cell = Math.max(2, Math.min(28, Math.floor(Math.min(width - 130, Math.max(640, innerHeight - 300)) / count)));
  const stretches = stretchesOf(network, cell);
  const canvas = html("canvas");
  const ruler = prepareCanvas(canvas, 1, 1);
  const room = Math.min(110, Math.max(...stretches.map(({ name }) => ruler.measureText(name).width)));
  const edge = Math.ceil(room) + 20;
  const side = edge + count * cell + 2;
  const context = prepareCanvas(canvas, side, side);
  Object.assign(canvas.style, { width: `${side}px`, height: `${side}px` });
  for (const { name, first, count: rows } of stretches) {
    const middle = edge + (first + rows / 2) * cell;
    context.textAlign = "right";
    context.fillText(fitted(context, name, room + 1), edge - 17, middle);
    context.textAlign = "left";
    fillUpright(context, fitted(context, name, room + 1), middle, edge - 17);
  }

  const cells = new Map(network.cells.map((one) => [one[0] * count + one[1], one]));
  /** @param {Point} at */
  const cellOf = ([a, b]) => cells.get(Math.min(a, b) * count + Math.max(a, b));
  /** @param {Point} at */
  const boxOf = ([a, b]) => ({ x: edge + a * cell, y: edge + b * cell, width: cell, height: cell });
  const paint = cellPainter(context);
  for (let a = 0; a < count; a++) {
    for (let b = 0; b < count; b++) paint(pairLook(cellOf([a, b])), boxOf([a, b]));
  }
  context.fillStyle = colour("muted");
  network.groups.forEach(({ first, last, rack }, i) => {
    if (i === 0 || first !== last || rack === network.groups[i - 1].rack) return;
    context.fillRect(edge + i * cell - 1, edge, 0.5, count * cell);
    context.fillRect(edge, edge + i * cell - 1, count * cell, 0.5);
  });
  context.fillStyle = colour("text");
  for (const group of network.blamed.flatMap(({ groups }) => groups)) {
    context.fillRect(edge - 11, edge + group * cell, 7, cell);
    context.fillRect(edge + group * cell, edge - 11, cell, 7);
  }

  const area = div("cells", canvas);
  parent.replaceChildren(area);
  addCursor(area, {
    label: `Matrix of ${network.benchmark} between nodes`,
    size: [count, count],
    cellAt(x, y) {
      const [a, b] = [x, y].map((position) => Math.floor((position - edge) / cell));
      return Math.min(a, b) >= 0 && Math.max(a, b) < count ? [a, b] : undefined;
    },
    boxOf,
    describe(at) {
      const found = cellOf(at);
      const title = span("name", groupName(network, at[1]), " and ", groupName(network, at[0]));
      if (!found) return [title, "Not measured"];
      const [, , pairs, slow, worst] = found;
      const standing =
        pairs === 1
          ? slow
            ? "Slow"
            : "Not slow"
          : `${slow} of ${counted(pairs, "pair")} slow. The worst is ${network.nodes[worst[0]]} and ${network.nodes[worst[1]]}`;
      return [
        title,
        div("", standing),
        div("muted", `${network.metrics[worst[2]].name}: ${pairResult(network, worst)}`),
      ];
    },
    open(at) {
      const row = network.groups[at[1]];
      const worst = cellOf(at)?.[4];
      location.assign(addressOf("node", network.nodes[worst ? worst[at[1] <= at[0] ? 0 : 1] : row.first]));
    },
    isFlagged: (at) => (cellOf(at)?.[3] ?? 0) > 0,
  });
}

/** @param {Network} network */
function blameCard({ blamed }) {
  /** @type {Record<string, string>} */
  const kinds = { link: "card or cable", uplink: "uplinks", switch: "switch" };
  const list = html("ul", { class: "changes" });
  /** @param {Network["blamed"][number]} one */
  const item = ({ kind, part, severity, message }) =>
    html(
      "li",
      {},
      div(
        "row",
        kind === "link" ? nodeLink(part) : span("name", part || "No one part"),
        span("muted", kinds[kind]),
        severity !== "healthy" && badge(severity),
      ),
      message,
    );
  return card(
    "Blamed parts",
    blamed.length > 0 ? [list, inBatches(list, blamed, item, 10, 50)] : aside("No part is blamed."),
  );
}

/** @param {Network} network @param {number} slow */
function slowestCard(network, slow) {
  const { nodes, metrics, slowest } = network;
  /** @type {import("./table.js").Column<NodePair>[]} */
  const columns = [
    { title: "Node", show: (pair) => nodeLink(nodes[pair[0]]), key: (pair) => nodes[pair[0]] },
    { title: "Peer", show: (pair) => nodeLink(nodes[pair[1]]), key: (pair) => nodes[pair[1]] },
    { title: "Metric", show: (pair) => metrics[pair[2]].name, key: (pair) => metrics[pair[2]].name },
    { title: "Result", show: (pair) => pairResult(network, pair), look: "number" },
    {
      title: "Deviation",
      show: (pair) => pair[3] !== null && formatDeviation(pair[5] ?? 0),
      key: (pair) => pair[5] ?? 0,
      look: "number",
    },
  ];
  const title = slowest.length < slow ? `The ${slowest.length} slowest pairs` : "Slow pairs";
  return slow > 0 && card(title, sortableTable(title, columns, slowest, { sortedBy: 4, first: 10 }));
}

/** @param {string} benchmark */
export function networkView(benchmark) {
  const network = report.networks.find((one) => one.benchmark === benchmark) ?? report.networks[0];
  if (!network)
    return pageTitle("Network", withCode("The store has no results between nodes. `fleetvet scan` measures them."));
  const pairs = network.cells.reduce((sum, cell) => sum + cell[2], 0);
  const slow = network.cells.reduce((sum, cell) => sum + cell[3], 0);
  const pooled = network.groups.length < network.nodes.length;
  const holder = html("div");
  onWidth(holder, (width) => drawMatrix(network, width, holder));
  const others = report.networks.map((one) =>
    html("a", { href: addressOf("network", one.benchmark), "aria-current": one === network && "page" }, one.benchmark),
  );
  const facts = `${formatNumber(slow)} of ${counted(pairs, "measured pair")} slow, among ${counted(network.nodes.length, "node")}, at ${formatTime(network.time)}.`;
  return [
    div(
      "masthead",
      pageTitle(`Network: ${network.benchmark}`, facts),
      others.length > 1 && html("nav", { class: "tabs", "aria-label": "Benchmarks" }, others),
    ),
    div(
      "columns",
      card(
        pooled ? "The worst pair between groups of nodes" : "Each node with each other, by rack",
        legend([
          ["ramp", "As expected, to 8% or more below"],
          ...(pooled ? /** @type {[string, string][]} */ ([["cell suspect", "Some pairs slow"]]) : []),
          ["cell defective", pooled ? "Most pairs slow" : "Slow or failed"],
          ["cell uncompared", "Not compared"],
          ["cell absent", "Not measured"],
          ["blamed", "Blamed"],
        ]),
        holder,
      ),
      div("stack", blameCard(network)),
    ),
    slowestCard(network, slow),
  ];
}
