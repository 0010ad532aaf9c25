// The risk ranking, and tonight's plan.

import { report } from "./data.js";
import { aside, card, div, html, meter, nodeLink, pageTitle, span, statistic, verdictMark } from "./elements.js";
import { sortableTable } from "./table.js";
import { counted, formatDate, formatDuration, formatNumber, formatPercent, formatTime } from "./words.js";

/** @param {number} index */
function markedNode(index) {
  const { name, verdict } = report.nodes[index];
  return span(
    "row",
    nodeLink(name),
    verdict !== "healthy" && html("span", { title: verdict, role: "img", "aria-label": verdict }, verdictMark(verdict)),
  );
}

/** @param {string[]} warnings */
function warningNotes(warnings) {
  return warnings.map((warning) => html("p", { class: "note" }, warning));
}

export function riskView() {
  const { risk } = report;
  if (!risk) return pageTitle("Risk", "This report has no risk ranking.");
  const highest = risk.nodes[0]?.[1] ?? 0;
  const rows = risk.nodes.map(([node, chance, text], i) => ({
    node,
    chance,
    reasons: risk.texts[text].text,
    rank: i + 1,
  }));
  /** @type {import("./table.js").Column<(typeof rows)[number]>[]} */
  const columns = [
    { title: "Rank", show: ({ rank }) => rank, key: ({ rank }) => rank, look: "tight" },
    { title: "Node", show: ({ node }) => markedNode(node), key: ({ node }) => node, look: "tight" },
    {
      title: `Chance of an incident in ${formatDuration(risk.horizon)}`,
      show: ({ chance }) => meter(chance / highest, `${(100 * chance).toFixed(2)}%`),
      key: ({ chance }) => chance,
      look: "tight",
    },
    { title: "Why", show: ({ reasons }) => reasons, key: ({ reasons }) => reasons },
  ];
  return [
    pageTitle(
      "Risk ranking",
      `From what was known at ${formatTime(risk.at)}. ${risk.model} A reason with ×2 doubles the risk.`,
    ),
    warningNotes(risk.warnings),
    div("card", sortableTable("Risk ranking", columns, rows, { sortedBy: 0, first: 25 })),
  ];
}

/** @param {Plan} plan */
function plannedNodesCard({ nodes, texts }) {
  /** @type {import("./table.js").Column<Plan["nodes"][number]>[]} */
  const columns = [
    { title: "Node", show: (row) => markedNode(row[0]), key: (row) => row[0], look: "tight" },
    { title: "Why", show: (row) => texts[row[2]].text, key: (row) => row[1] },
    {
      title: "Benchmarks",
      show: (row) => texts[row[3]].text || span("muted", "none"),
      key: (row) => texts[row[3]].text,
    },
    { title: "Time", show: (row) => row[4] > 0 && formatDuration(row[4]), key: (row) => row[4], look: "number" },
    { title: "Next due", show: (row) => row[5] > 0 && formatDate(row[5]), key: (row) => row[5], look: "number" },
  ];
  const rows = [...nodes].sort((a, b) => a[1] - b[1] || b[4] - a[4]);
  return card(
    "Nodes, the most pressing first",
    sortableTable("Tonight's nodes", columns, rows, { sortedBy: 1, first: 15 }),
  );
}

/** @param {Plan} plan */
function plannedBenchmarksCard({ benchmarks, notes }) {
  /** @type {import("./table.js").Column<Plan["benchmarks"][number]>[]} */
  const columns = [
    { title: "Benchmark", show: ({ name }) => name, key: ({ name }) => name },
    {
      title: "Share of defects that it finds",
      show: ({ coverage }) => meter(coverage, formatPercent(coverage)),
      key: ({ coverage }) => coverage,
    },
    {
      title: "Time on a node",
      show: ({ duration, timed }) => `${formatDuration(duration)}${timed ? "" : " (assumed)"}`,
      key: ({ duration }) => duration,
      look: "number",
    },
    { title: "Nodes tonight", show: ({ nodes }) => formatNumber(nodes), key: ({ nodes }) => nodes, look: "number" },
  ];
  return card(
    "Benchmarks",
    sortableTable("Tonight's benchmarks", columns, benchmarks),
    notes.map((note) => aside(note)),
  );
}

export function planView() {
  const { plan } = report;
  if (!plan) return pageTitle("Tonight's plan", "This report has no plan.");
  const chosen = plan.nodes.filter((row) => row[4] > 0).length;
  /** @param {number} seconds */
  const hours = (seconds) => formatNumber(Number((seconds / 3600).toPrecision(3)));
  const budget =
    plan.budget === undefined
      ? "No budget is set, so nothing is left out for its cost."
      : `The budget is ${hours(plan.budget)} node-hours.`;
  return [
    div(
      "masthead",
      pageTitle("Tonight's plan", `As of ${formatTime(plan.time)}. ${budget}`),
      div(
        "totals",
        statistic("To validate", formatNumber(chosen), `of ${counted(plan.nodes.length, "node")}`),
        statistic("Node-hours", hours(plan.cost), `of ${hours(plan.fullCost)} for everything`),
        !!plan.findable &&
          statistic("Expected to find", formatPercent((plan.expected ?? 0) / plan.findable), "of the findable defects"),
      ),
    ),
    warningNotes(plan.warnings),
    plannedNodesCard(plan),
    plannedBenchmarksCard(plan),
  ];
}

/** What the two say of one node, for its page.
 * @param {FleetNode} node */
export function outlookOf({ index }) {
  const { risk, plan } = report;
  const rank = risk?.nodes.findIndex((row) => row[0] === index) ?? -1;
  const planned = plan?.nodes.find((row) => row[0] === index);
  return [
    risk &&
      rank >= 0 &&
      html(
        "li",
        {},
        html(
          "strong",
          {},
          `${formatPercent(risk.nodes[rank][1], 2)} chance of an incident in ${formatDuration(risk.horizon)}, rank\u00a0${formatNumber(rank + 1)}`,
        ),
        div("muted", risk.texts[risk.nodes[rank][2]].text),
      ),
    plan &&
      planned &&
      html(
        "li",
        {},
        html("strong", {}, `Tonight: ${plan.texts[planned[3]].text || "nothing"}`),
        div("muted", plan.texts[planned[2]].text),
      ),
  ].filter(Boolean);
}
