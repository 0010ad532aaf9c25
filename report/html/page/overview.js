// The first screen: which nodes need attention, why, and what has changed.

import { basisCard } from "./basis.js";
import {
  changeOf,
  detailOf,
  earlierVerdict,
  grouped,
  nodeGroups,
  problemOf,
  rackOf,
  report,
  urgency,
  verdicts,
} from "./data.js";
import {
  addressOf,
  aside,
  badge,
  card,
  div,
  html,
  inBatches,
  nodeLink,
  nodeLinks,
  pageTitle,
  span,
  verdictMark,
  withCode,
} from "./elements.js";
import { sparkline } from "./evidence.js";
import { nodeTags, statesLink } from "./states.js";
import { capitalized, counted, formatDay, formatNumber, formatTime } from "./words.js";

const unjudged = "Not fully judged";

/** A shared part that is blamed, or the one cause of several nodes' findings.
 * @param {FleetFinding} finding */
function isUrgent(finding) {
  return finding.severity !== "healthy" || finding.kind === "rack" || finding.kind === "version";
}

/** @param {Problem} problem */
export function causeOf({ devices, cause }) {
  return devices ? `${devices}: ${cause}` : capitalized(cause);
}

/** @param {Verdict} verdict @param {Child} who @param {Child} why @param {Child} picture */
function attentionItem(verdict, who, why, picture = undefined) {
  return html("li", { class: "item" }, div("who", who, badge(verdict)), div("why", why), picture);
}

/** @param {FleetNode} node */
function flaggedItem(node) {
  const problem = problemOf(node);
  const chart = detailOf(node).subjects?.[0].chart;
  return attentionItem(
    node.verdict,
    div("", nodeLink(node.name), " ", span("muted small", rackOf(node))),
    [
      div("row", html("strong", {}, problem ? causeOf(problem) : unjudged), nodeTags(node)),
      div("", node.reason),
      problem && div("muted", withCode(`Next: ${problem.next}.`)),
    ],
    chart && sparkline(chart, node.verdict),
  );
}

/** @param {FleetFinding} finding */
function sharedItem(finding) {
  const nodes = finding.nodes.map((index) => report.nodes[index]);
  /** @type {Record<string, string>} */
  const titles = {
    rack: `${counted(nodes.length, "node")} of one rack are slow together`,
    version: `${counted(nodes.length, "node")} on one version are slow together`,
    change: "A cohort has fallen together",
    split: "Most of a cohort is far slower than the rest",
    uplink: "A switch's uplinks are slow",
    switch: "A switch is slow",
    network: "Network paths are slow",
    cable: "A cable or its switch port is bad",
    storage: "Shared storage is at fault",
  };
  return attentionItem(sharedSeverity(finding), span("name", finding.part || finding.kind), [
    div(
      "row",
      html("strong", {}, titles[finding.kind] ?? "A shared part is at fault"),
      finding.confirmed && span("tag", "confirmed"),
      finding.since > 0 && span("tag", `since ${formatDay(finding.since)}`),
    ),
    div("", finding.message),
    nodeLinks(nodes, 6),
  ]);
}

/** @param {FleetFinding} finding @returns {Verdict} */
function sharedSeverity({ severity, nodes }) {
  if (severity !== "healthy") return severity;
  return nodes.some((index) => report.nodes[index].verdict === "defective") ? "defective" : "suspect";
}

/** Nodes that are inconclusive for one reason.
 * @param {FleetNode[]} nodes */
function unknownItem(nodes) {
  if (nodes.length === 1) return flaggedItem(nodes[0]);
  return attentionItem("inconclusive", span("name", counted(nodes.length, "node")), [
    html("strong", {}, unjudged),
    div("", nodes[0].reason),
    nodeLinks(nodes),
  ]);
}

function attentionCard() {
  const active = report.nodes.filter((node) => !node.maintenance);
  const flagged = active.filter((node) => ["defective", "suspect"].includes(node.verdict) && !node.explained);
  const unknown = grouped(
    active.filter((node) => node.verdict === "inconclusive"),
    (node) => node.reason ?? "",
  );
  const items = [
    ...report.findings
      .filter(isUrgent)
      .map((one) => ({ rank: verdicts.indexOf(sharedSeverity(one)) - 0.5, show: () => sharedItem(one) })),
    ...flagged.map((node) => ({ rank: urgency(node), show: () => flaggedItem(node) })),
    ...[...unknown.values()].map((nodes) => ({ rank: 2 + 1 / nodes.length, show: () => unknownItem(nodes) })),
  ].sort((a, b) => a.rank - b.rank);
  if (items.length === 0) return card("Needs attention", aside("Nothing. No fault was found in a node in service."));
  const list = html("ul", { class: "attention" });
  return card(
    "Needs attention",
    list,
    inBatches(list, items, (item) => item.show(), 25, 100),
  );
}

function changesCard() {
  const last = report.runs[report.runs.length - 1];
  if (!last) return card("Since the last run", aside("This is the first run, so there is nothing to compare it with."));
  const changed = report.nodes.filter(changeOf).sort((a, b) => urgency(a) - urgency(b));
  const stale = report.nodes.filter((node) => node.time && node.time < last.time);
  const moves = [...grouped(changed, (node) => `${earlierVerdict(node)} ${node.verdict}`).values()].map((nodes) => {
    const before = earlierVerdict(nodes[0]);
    return html(
      "li",
      {},
      div(
        "row",
        before ? span("muted", before) : span("muted", "not seen before"),
        span("muted", "→"),
        badge(nodes[0].verdict),
      ),
      nodeLinks(nodes, 6),
      nodes.length === 1 && nodes[0].was && div("muted small", `Was: ${nodes[0].was}`),
    );
  });
  return card(
    "Since the last run",
    aside(`Against ${last.night > 0 ? `night ${last.night}, ` : "the results up to "}${formatTime(last.time)}`),
    moves.length > 0 ? html("ul", { class: "changes" }, moves) : html("p", {}, "No verdict has changed."),
    stale.length > 0 &&
      div(
        "",
        aside(`${counted(stale.length, "node")} not measured since, and judged by older results:`),
        nodeLinks(stale, 6),
      ),
    changed.length > 6 &&
      html("a", { href: addressOf("nodes", "changed") }, `All ${formatNumber(changed.length)} changes`),
  );
}

function fleetNotesCard() {
  const notes = report.findings.filter((finding) => !isUrgent(finding));
  if (notes.length === 0) return undefined;
  const list = html("ul", { class: "changes" });
  return card(
    "Across the fleet",
    list,
    inBatches(list, notes, (note) => html("li", {}, `${note.message}.`), 4, 50),
  );
}

/** A mark for each node. The heat map does this for a fleet that is too large for it. */
function racksCard() {
  if (report.nodes.length > 600) return undefined;
  /** @param {FleetNode} node */
  const tile = (node) =>
    html("a", {
      class: `swatch cell ${node.verdict}`,
      href: addressOf("node", node.name),
      title: `${node.name}: ${node.verdict}`,
      tabindex: -1,
    });
  const rows = nodeGroups().map(({ name, nodes }) => [span("muted small", name), div("tiles", nodes.map(tile))]);
  return card(
    report.racks.length > 0 ? "By rack" : "By cohort",
    html("div", { class: "racks", "aria-hidden": "true" }, rows),
  );
}

/** @param {Verdict} verdict */
function totalTile(verdict) {
  const now = report.nodes.filter((node) => node.verdict === verdict).length;
  const before = report.nodes.filter((node) => earlierVerdict(node) === verdict).length;
  const trend = before === now ? "as before" : `was ${formatNumber(before)}`;
  return html(
    "a",
    { class: `total ${verdict}`, href: addressOf("nodes", verdict) },
    span("row", verdictMark(verdict), capitalized(verdict)),
    span("row", span("count", formatNumber(now)), report.runs.length > 0 && span("muted small", trend)),
  );
}

function headline() {
  const all = counted(report.nodes.length, "node");
  const unwell = report.nodes.filter((node) => node.verdict !== "healthy" && !node.maintenance).length;
  const parts = report.findings.filter((finding) => finding.severity !== "healthy").length;
  const subjects = [unwell > 0 && `${formatNumber(unwell)} of ${all}`, parts > 0 && counted(parts, "shared fault")];
  if (unwell + parts > 0)
    return `${subjects.filter(Boolean).join(" and ")} ${unwell + parts === 1 ? "needs" : "need"} attention`;
  if (report.nodes.length === 0) return "No node has results";
  const unverified = report.nodes.filter((node) => node.unverified && !node.maintenance).length;
  if (unverified > 0) return `No fault found; speed not verified on ${counted(unverified, "node")}`;
  if (report.nodes.some((node) => node.verdict !== "healthy")) return "All nodes in service are healthy";
  return report.nodes.length === 1 ? "The node is healthy" : `All ${all} are healthy`;
}

export function overviewView() {
  const isMeasured = report.networks.length > 0 || report.nodes.some((node) => node.time !== undefined);
  const undated = isMeasured ? "The results have no times" : "No benchmark has measured these nodes";
  const facts = [
    report.newest ? `Results up to ${formatTime(report.newest)}` : undated,
    report.criteria > 0 ? `criteria version ${report.criteria}` : isMeasured && "criteria learned for this report",
  ];
  const states = statesLink();
  return [
    div(
      "masthead",
      pageTitle(headline(), facts.filter(Boolean).join(" · "), states && [html("br"), states]),
      div("totals", verdicts.map(totalTile)),
    ),
    report.notes.map((note) => html("p", { class: "note" }, note)),
    div("columns", attentionCard(), div("stack", changesCard(), racksCard(), fleetNotesCard())),
    basisCard(),
  ];
}
