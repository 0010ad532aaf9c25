import { changeOf, problemOf, rackOf, report, urgency } from "./data.js";
import { aside, badge, div, nodeLink, pageTitle } from "./elements.js";
import { nodeTags, stateWords } from "./states.js";
import { sortableTable } from "./table.js";
import { counted, formatDate, formatDeviation, formatNumber } from "./words.js";

/** @type {string[] | undefined} */
let searchTexts;

/** The nodes that have every word of `query` somewhere, worst first.
 * @param {string} query */
export function searchNodes(query) {
  searchTexts ??= report.nodes.map((node) => {
    const { service, rest } = stateWords(node);
    const states = [node.verdict, changeOf(node) && "changed", ...service, ...rest];
    const texts = [node.name, rackOf(node), report.cohorts[node.cohort].name, node.reason, problemOf(node)?.cause];
    return [...states, ...texts].filter(Boolean).join("\n").toLowerCase();
  });
  const texts = searchTexts;
  const words = query.toLowerCase().split(/\s+/);
  // A word that is a verdict means that verdict, though a message may have it too.
  const states = ["defective", "suspect", "inconclusive", "healthy"];
  return report.nodes
    .filter((node) =>
      words.every((word) => (states.includes(word) ? node.verdict === word : texts[node.index].includes(word))),
    )
    .sort((a, b) => urgency(a) - urgency(b));
}

/** @param {string} query */
export function nodeListView(query) {
  const nodes = searchNodes(query);
  const all = counted(report.nodes.length, "node");
  /** @type {(import("./table.js").Column<FleetNode> | false)[]} */
  const columns = [
    { title: "Node", show: (node) => nodeLink(node.name), key: (node) => node.index, look: "tight" },
    { title: "Verdict", show: (node) => badge(node.verdict), key: urgency, look: "tight" },
    report.racks.length > 0 && { title: "Rack", show: rackOf, key: rackOf, look: "tight" },
    report.cohorts.length > 1 && {
      title: "Cohort",
      show: (node) => report.cohorts[node.cohort].name,
      key: (node) => report.cohorts[node.cohort].name,
      look: "tight",
    },
    {
      title: "Leading finding",
      show: (node) => [node.reason && `${node.reason} `, nodeTags(node)],
      key: (node) => node.reason ?? "",
      look: "plain",
    },
    {
      title: "Deviation",
      show: (node) => node.deviation !== undefined && formatDeviation(node.deviation),
      key: (node) => node.deviation ?? 0,
      look: "number",
    },
    { title: "Findings", show: (node) => node.findings, key: (node) => node.findings ?? 0, look: "number" },
    {
      title: "Measured",
      show: (node) => !!node.time && formatDate(node.time),
      key: (node) => node.time ?? 0,
      look: "number",
    },
  ];
  const found = query.trim() ? `${formatNumber(nodes.length)} of ${all} match “${query}”.` : `All ${all}, worst first.`;
  const title = pageTitle("Nodes", `${found} Search by name, rack, cohort, verdict, finding or tag, or for “changed”.`);
  title.lastElementChild?.setAttribute("role", "status");
  const shown = columns.flatMap((column) => column || []);
  return [
    title,
    div("card", nodes.length > 0 ? sortableTable("Nodes", shown, nodes, { sortedBy: 1 }) : aside("No node matches.")),
  ];
}
