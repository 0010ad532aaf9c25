// What fleetvet and people have done about nodes, and the tags by which every list tells it.

import { changeOf, earlierVerdict, grouped, report } from "./data.js";
import {
  addressOf,
  aside,
  badge,
  card,
  div,
  html,
  nodeLink,
  nodeLinks,
  pageTitle,
  span,
  withCode,
} from "./elements.js";
import { sortableTable } from "./table.js";
import { capitalized, counted, formatDate, formatDay, formatNumber } from "./words.js";

/** The kinds of finding that are no slowness or plain failure: each one's tag, and what a reader should know.
 * @type {Record<string, {tag: string, means: string}>} */
export const specialKinds = {
  marked: {
    tag: "marked part",
    means:
      "The part is marked: its fault comes and goes, so no clean run clears it. Only a new part or your word does.",
  },
  digest: {
    tag: "outvoted",
    means:
      "Devices that do the same work vote on the bits of its result. One that loses a vote is suspect; one that keeps losing is marked.",
  },
  drift: {
    tag: "drift",
    means: "A setting or a version differs from the one that its cohort agrees on. That alone never holds a node.",
  },
  telemetry: {
    tag: "telemetry",
    means: "This comes from passive readings, not from a benchmark.",
  },
};

/** @type {Map<number, Waiver[]> | undefined} */
let waiversByNode;

/** @param {FleetNode} node */
export function waiversOf(node) {
  waiversByNode ??= new Map(
    [
      ...grouped(
        report.states.waivers.flatMap((waiver) => waiver.nodes.map((index) => ({ index, waiver }))),
        ({ index }) => `${index}`,
      ).values(),
    ].map((own) => [own[0].index, own.map(({ waiver }) => waiver)]),
  );
  return waiversByNode.get(node.index) ?? [];
}

/** The words of its tags, which a search finds too. Those of its service come first.
 * @param {FleetNode} node */
export function stateWords(node) {
  const service = [
    node.held && (node.held.byHand ? "held by hand" : "held"),
    node.blocked && "hold blocked",
    node.maintenance && "maintenance",
  ];
  const rest = [
    (node.waived || waiversOf(node).length > 0) && "waived",
    ...(node.kinds ?? []).map((kind) => specialKinds[kind]?.tag),
    node.offender && (node.offender === "offender" ? "repeat offender" : "perhaps a repeat offender"),
    node.unverified && "speed not verified",
  ];
  return { service: service.flatMap((word) => word || []), rest: rest.flatMap((word) => word || []) };
}

/** @param {FleetNode} node */
export function nodeTags(node) {
  const change = changeOf(node);
  const { service, rest } = stateWords(node);
  return [
    change === "new" && span("tag strong", "first run"),
    change === "worse" && span("tag strong", earlierVerdict(node) === "healthy" ? "new" : "worse"),
    service.map((word) => span("tag strong", word)),
    rest.map((word) => span("tag", word)),
    node.confirmed && html("span", { class: "tag", title: "An earlier run showed it too." }, "confirmed"),
    !!node.since && span("tag", `since ${formatDay(node.since)}`),
  ];
}

/** "reboot has failed", in the words of the audit log.
 * @param {string} step @param {string} state */
export function repairPhrase(step, state) {
  /** @type {Record<string, string>} */
  const endings = {
    deferred: "is put off",
    refused: "is not made",
    begun: "has begun",
    rebooting: "waits for the node to be back",
    done: /^ticket\b/.test(step) ? "is opened" : "is done",
    failed: "has failed",
  };
  return `${step} ${endings[state] ?? "was cut short"}`;
}

/** @param {Waiver} waiver */
export function waiverEnd({ until }) {
  const days = (until - report.written) / 86400;
  return [formatDate(until), " ", days > 0 && days < 3 && span("tag strong", "ends soon")];
}

/** @template Row @param {string} title @param {string} remark
 * @param {import("./table.js").Column<Row>[]} columns @param {Row[]} rows */
function stateCard(title, remark, columns, rows) {
  return rows.length > 0 && card(title, aside(withCode(remark)), sortableTable(title, columns, rows, { first: 15 }));
}

function heldCard() {
  const rows = report.nodes.flatMap((node) => (node.held ? { node, ...node.held } : []));
  return stateCard(
    "Held",
    "Out of service. A retest lifts a hold of fleetvet's, and `fleetvet node clear` one made by hand.",
    [
      { title: "Node", show: ({ node }) => nodeLink(node.name), key: ({ node }) => node.index, look: "tight" },
      { title: "Verdict", show: ({ node }) => badge(node.verdict), look: "tight" },
      { title: "Reason", show: ({ reason, byHand }) => [byHand && span("tag", "by hand"), reason] },
      { title: "Last repair", show: ({ step, state }) => step && repairPhrase(step, state ?? ""), look: "tight" },
      { title: "Since", show: ({ since }) => formatDate(since), key: ({ since }) => since, look: "number" },
    ],
    rows.sort((a, b) => a.since - b.since),
  );
}

function blockedCard() {
  const nodes = report.nodes.filter((node) => node.blocked);
  return (
    nodes.length > 0 &&
    card(
      "Holds blocked",
      aside("The circuit breaker stopped these holds, so the nodes are still in service. Look for a common cause."),
      nodeLinks(nodes, 50),
    )
  );
}

function marksCard() {
  const hasRetired = report.states.unjudged.some(({ state }) => state === "retired");
  const elsewhere = hasRetired ? "taken out, or in a retired node" : "taken out";
  return stateCard(
    "Marked parts",
    "Their faults come and go, so no clean run clears them. A mark follows its part from node to node.",
    [
      {
        title: "Part",
        show: ({ id, serial }) => [id || span("muted", "no id"), serial && div("muted", `serial ${serial}`)],
      },
      {
        title: "Now in",
        show: ({ node, device }) =>
          node === undefined ? span("muted", elsewhere) : [nodeLink(report.nodes[node].name), " ", device],
        look: "tight",
      },
      { title: "Why", show: ({ message }) => message },
      {
        title: "Last fault",
        show: ({ time }) => time > 0 && formatDate(time),
        key: ({ time }) => time,
        look: "number",
      },
    ],
    report.states.marks,
  );
}

function waiversCard() {
  return stateCard(
    "Waivers",
    "What a waiver accepts counts for nothing until it ends. A failure is never waived.",
    [
      {
        title: "Nodes",
        show: ({ nodes }) =>
          nodeLinks(
            nodes.map((index) => report.nodes[index]),
            6,
          ),
      },
      { title: "Accepts", show: ({ terms }) => terms },
      { title: "Reason", show: ({ reason }) => reason },
      { title: "Until", show: waiverEnd, key: ({ until }) => until, look: "number" },
    ],
    report.states.waivers,
  );
}

function absentCard() {
  const resting = report.nodes.flatMap((node) => (node.maintenance ? { node, ...node.maintenance } : []));
  const alike = [...grouped(resting, ({ since, reason }) => `${formatDate(since)} ${reason}`).values()];
  /** @type {{who: Child, state: string, since: number, reason: string}[]} */
  const rows = [
    ...alike.map((same) => ({
      ...same[0],
      state: "maintenance",
      who: nodeLinks(
        same.map(({ node }) => node),
        6,
      ),
    })),
    ...report.states.unjudged.map((row) => ({ ...row, who: span("name", row.names) })),
  ];
  return stateCard(
    "Set aside",
    "Nights skip a node that is in maintenance or retired. A retired node has no verdict.",
    [
      { title: "Nodes", show: ({ who }) => who },
      { title: "State", show: ({ state }) => state, key: ({ state }) => state, look: "tight" },
      { title: "Reason", show: ({ reason }) => reason },
      { title: "Since", show: ({ since }) => formatDate(since), key: ({ since }) => since, look: "number" },
    ],
    rows,
  );
}

/** How many are in each state, for those that have any. */
function stateCounts() {
  const { marks, unjudged } = report.states;
  /** @param {(node: FleetNode) => unknown} has @param {string} state */
  const count = (has, state = "") =>
    report.nodes.filter(has).length + unjudged.reduce((sum, row) => sum + (row.state === state ? row.count : 0), 0);
  /** @type {[number, string][]} */
  const counts = [
    [count((node) => node.held, "held"), "held"],
    [count((node) => node.blocked), "with the hold blocked"],
    [count((node) => node.maintenance, "maintenance"), "in maintenance"],
    [count((node) => node.waived || waiversOf(node).length > 0), "waived"],
    [count(() => false, "retired"), "retired"],
  ];
  return [
    ...counts.filter(([number]) => number > 0).map(([number, words]) => `${formatNumber(number)} ${words}`),
    ...(marks.length > 0 ? [counted(marks.length, "marked part")] : []),
  ];
}

/** One line for the first screen. */
export function statesLink() {
  const counts = stateCounts();
  return counts.length > 0 && html("a", { href: addressOf("states", "") }, counts.join(" · "));
}

export function statesView() {
  const counts = stateCounts();
  const { leftOut } = report.states;
  const none = "This report has no holds, waivers or marked parts, and no node in maintenance or retired.";
  return [
    pageTitle("States", counts.length > 0 ? `${capitalized(counts.join(", "))}.` : none),
    leftOut > 0 &&
      html("p", { class: "note" }, `To keep this file small, these lists leave out ${counted(leftOut, "row")}.`),
    blockedCard(),
    heldCard(),
    marksCard(),
    waiversCard(),
    absentCard(),
  ];
}
