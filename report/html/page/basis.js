// What a verdict is worth: what it was compared with, how old it is, and the smallest fault that could show.

import { grouped, report } from "./data.js";
import { addressOf, aside, card, html, span } from "./elements.js";
import { sortableTable } from "./table.js";
import { counted, formatDate, formatPercent } from "./words.js";

/** @type {Record<string, string>} */
const basisWords = {
  f: "the fleet",
  s: "sibling devices",
  p: "its own past",
  m: "published figures for its model",
};

/** @param {string} basis */
function comparedWith(basis) {
  return [...basis]
    .map((letter) => basisWords[letter])
    .join(", ")
    .replace(/, ([^,]*)$/, " and $1");
}

/** "25 Dec 2026, 6 days before this report".
 * @param {number} time */
function dateAndAge(time) {
  const days = Math.floor((report.written - time) / 86400);
  return formatDate(time) + (days > 0 ? `, ${counted(days, "day")} before this report` : "");
}

/** For a node's page.
 * @param {FleetNode} node */
export function basisOf({ basis, oldest }) {
  const age = oldest ? ` The oldest result that counts is from ${dateAndAge(oldest)}.` : "";
  return `Its speed was compared with ${comparedWith(basis) || "nothing"}.${age}`;
}

function fleetBasis() {
  const healthy = report.nodes.filter((node) => node.verdict === "healthy");
  if (healthy.length === 0) return undefined;
  const groups = [...grouped(healthy, (node) => node.basis)].sort(([, a], [, b]) => b.length - a.length);
  const unverified = healthy.filter((node) => node.unverified).length;
  const oldest = healthy.reduce((time, node) => Math.min(time, node.oldest ?? Infinity), Infinity);
  return html(
    "ul",
    {},
    groups.map(([basis, nodes]) =>
      html("li", {}, `Compared with ${comparedWith(basis) || "nothing"}: ${counted(nodes.length, "healthy node")}.`),
    ),
    unverified > 0 &&
      html(
        "li",
        {},
        html(
          "a",
          { href: addressOf("nodes", "speed not verified") },
          `Speed not verified on ${counted(unverified, "node")}`,
        ),
        ": no fault was found, but a benchmark met neither a fleet nor figures for its model.",
      ),
    oldest < Infinity && html("li", {}, `The oldest result that counts is from ${dateAndAge(oldest)}.`),
  );
}

export function basisCard() {
  const parts = [fleetBasis(), smallestFaults()].filter(Boolean);
  return parts.length > 0 && card("What “healthy” rests on", parts);
}

function smallestFaults() {
  const metrics = report.sensitivity;
  if (metrics.length === 0) return undefined;
  /** @param {string} title @param {"now" | "rerun" | "start"} which
   * @returns {import("./table.js").Column<Sensitivity>} */
  const share = (title, which) => ({
    title,
    show: (metric) => formatPercent(metric[which]),
    key: (metric) => metric[which],
    look: "number",
  });
  /** @type {import("./table.js").Column<Sensitivity>[]} */
  const columns = [
    {
      title: "Metric",
      show: (metric) => [
        metric.name,
        report.cohorts.length > 1 && span("muted", ` in ${metric.cohort}`),
        metric.blind && [" ", span("tag strong", "blind to 5%")],
      ],
      key: (metric) => metric.name,
    },
    share("In one run", "now"),
    share("After a rerun", "rerun"),
    share("There from the start", "start"),
  ];
  const cut =
    metrics.length < report.metrics ? ` These are the least sensitive of ${counted(report.metrics, "metric")}.` : "";
  return [
    aside(
      `The smallest loss of speed that each metric shows is below. It is found about half of the time, and a smaller one may pass as healthy. One that is there from the start is harder to see, since the device's own past is no help.${cut}`,
    ),
    sortableTable("The smallest fault that shows", columns, metrics, { first: 3 }),
  ];
}
