import { basisOf } from "./basis.js";
import { detailOf, nodesByName, problemOf, report, tables, verdictOfLetter } from "./data.js";
import {
  addressOf,
  aside,
  badge,
  card,
  div,
  html,
  inBatches,
  nodeLink,
  pageTitle,
  span,
  withCode,
} from "./elements.js";
import { evidenceCharts } from "./evidence.js";
import { heatLook, heatMeaning } from "./heat_map.js";
import { outlookOf } from "./outlook.js";
import { causeOf } from "./overview.js";
import { nodeTags, repairPhrase, specialKinds, waiverEnd, waiversOf } from "./states.js";
import { sortableTable } from "./table.js";
import { telemetryCharts } from "./telemetry.js";
import { capitalized, counted, formatDate, formatDay, formatDeviation, formatNumber, formatTime } from "./words.js";

/** "gpu3 gemm is 17% below" needs no subject under the heading "gpu3 gemm".
 * @param {string} message @param {string} title */
function withoutTitle(message, title) {
  return title && message.startsWith(`${title} `)
    ? capitalized(message.slice(title.length + 1).replace(/^is /, ""))
    : message;
}

/** @param {Subject} subject @param {{time: number, text: string}[]} events */
function subjectCard(subject, events) {
  const findings = subject.findings.map(({ severity, message, confirmed }) =>
    html(
      "li",
      {},
      badge(severity),
      span("", withoutTitle(message, subject.title), " ", confirmed && span("tag", "confirmed")),
    ),
  );
  const isOfLink = !subject.chart && report.networks.some(({ benchmark }) => benchmark === subject.benchmark);
  return card(
    subject.title || "The node",
    html("ul", { class: "findings" }, findings),
    [...new Set(subject.findings.map(({ kind }) => specialKinds[kind]?.means))].map((means) => means && aside(means)),
    subject.chart && evidenceCharts(subject, subject.chart, events),
    subject.plots && telemetryCharts(subject, subject.plots),
    isOfLink && html("a", { href: addressOf("network", subject.benchmark) }, "See it in the network's matrix"),
  );
}

/** @param {FleetNode} node @param {NodeDetail} detail */
function diagnosisCard(node, detail) {
  const first = problemOf(node);
  const problems = first ? [first, ...(detail.problems ?? [])] : [];
  const lines = [
    ...problems.map((problem) =>
      html(
        "li",
        {},
        html("strong", {}, causeOf(problem)),
        div(
          "",
          withCode(`Next: ${problem.next}. `),
          html("span", { class: "tag", title: "The action's code, as in the JSON." }, problem.action),
        ),
      ),
    ),
    ...(detail.parts ?? []).map((part) => html("li", { class: "muted" }, `${part}.`)),
    ...report.findings
      .filter(({ nodes }) => nodes.includes(node.index))
      .map(({ message }) => html("li", {}, `${message}.`)),
    node.dips &&
      html("li", {}, `It dipped once in ${node.dips}, as healthy nodes can. Run it again: a repeat will be flagged.`),
    node.was && html("li", {}, `In the run before: ${node.was}.`),
  ].filter(Boolean);
  const passed = node.unverified
    ? capitalized(node.unverified)
    : "All that was expected was measured, and no fault counts";
  return card(
    first ? "Likely cause" : "Verdict",
    html(
      "ul",
      { class: "changes" },
      !first && html("li", {}, `${node.reason ?? passed}.`),
      lines,
      html("li", { class: "muted" }, basisOf(node)),
    ),
  );
}

/** @param {FleetNode} node @param {NodeDetail} detail */
function serviceCard(node, { repairs = [] }) {
  const { held, maintenance } = node;
  /** @param {Child} title @param {Child[]} texts */
  const line = (title, ...texts) =>
    html(
      "li",
      {},
      html("strong", {}, title),
      texts.map((text) => text && div("", text)),
    );
  const lines = [
    held && line(`Held ${held.byHand ? "by hand " : ""}since ${formatTime(held.since)}`, held.reason),
    ...repairs.map(({ time, step, state, detail }) =>
      line(`Repair of ${formatTime(time)}`, repairPhrase(step, state) + (detail && `: ${detail}`)),
    ),
    node.blocked && line("Not held", "The circuit breaker stopped its hold, so it is still in service."),
    maintenance && line(`In maintenance since ${formatTime(maintenance.since)}`, maintenance.reason),
    ...waiversOf(node).map((waiver) => line(["Waived until ", waiverEnd(waiver)], `${waiver.terms}: ${waiver.reason}`)),
    node.waived && line("Waived at present", node.waived),
  ].filter(Boolean);
  return lines.length > 0 && card("State", html("ul", { class: "changes" }, lines));
}

/** @param {NodeDetail} detail */
function referencesCard({ references }) {
  if (!references) return undefined;
  /** @type {import("./table.js").Column<(typeof references)[number]>[]} */
  const columns = [
    { title: "Weakest result", show: ({ subject }) => subject, key: ({ subject }) => subject },
    { title: "Measured", show: ({ observed, unit }) => `${formatNumber(observed)} ${unit}`, look: "number" },
    {
      title: "Expected",
      show: ({ expected, unit, allowance }) => `${formatNumber(expected)} ${unit} ${allowance}`.trim(),
      look: "number",
    },
    {
      title: "Reached",
      show: ({ observed, expected }) => `${Math.floor((100 * observed) / expected)}%`,
      key: ({ observed, expected }) => observed / expected,
      look: "number",
    },
  ];
  const title = "Against healthy GPUs of its model";
  return card(title, sortableTable(title, columns, references));
}

/** @param {FleetNode} node */
function verdictsCard(node) {
  if (report.runs.length === 0) return undefined;
  const runs = report.runs.map(({ time }, i) => ({ time, verdict: verdictOfLetter(node.past[i]) }));
  const tiles = [...runs, { time: report.newest, verdict: node.verdict }].map(({ time, verdict }) => {
    const text = `${formatTime(time)}: ${verdict ?? "not run"}`;
    return html("span", { class: `swatch cell ${verdict ?? "absent"}`, role: "img", title: text, "aria-label": text });
  });
  const ends = div("row spread muted small", span("", formatDay(runs[0].time)), span("", "now"));
  const strip = div("strip", div("tiles", tiles), ends);
  strip.style.setProperty("--runs", `${tiles.length}`);
  return card(`Its last ${counted(tiles.length, "verdict")}`, strip);
}

/** @param {FleetNode} node @param {NodeDetail} detail */
function resultsCard(node, { results }) {
  const rows = report.benchmarks.map((name, i) => ({ name, letter: node.heat[i], result: results?.[i] || undefined }));
  /** @type {import("./table.js").Column<(typeof rows)[number]>[]} */
  const columns = [
    { title: "Benchmark", show: ({ name }) => name, key: ({ name }) => name, look: "tight" },
    {
      title: "Standing",
      show: ({ letter, name }) => span("row", span(`swatch cell ${heatLook(letter)}`), heatMeaning(letter, name)),
      key: ({ letter }) => "dsipw9876543210u.".indexOf(letter),
      look: "tight",
    },
    {
      title: "Weakest result",
      show: ({ result }) => result && `${tables.places[result[1]].name} ${tables.metrics[result[0]].metric}`,
    },
    {
      title: "Value",
      show: ({ result }) => result && `${formatNumber(result[2])} ${tables.metrics[result[0]].unit}`,
      look: "number",
    },
    {
      title: "Against the criterion",
      show: ({ result }) => typeof result?.[3] === "number" && formatDeviation(result[3] / 100),
      key: ({ result }) => result?.[3] ?? 0,
      look: "number",
    },
  ];
  return (
    rows.length > 0 &&
    card("Benchmarks", sortableTable("Benchmarks", results ? columns : columns.slice(0, 2), rows, { sortedBy: 0 }))
  );
}

/** @param {{time: number, text: string}[]} events @param {NodeDetail} detail */
function recordCard(events, { versions = [] }) {
  const software = versions.map((index) => tables.versions[index]);
  const lines = events.map(({ time, text }) => html("li", {}, span("muted", formatDate(time)), span("", text)));
  return (
    lines.length + software.length > 0 &&
    card(
      "Events and software",
      html("ul", { class: "findings" }, lines.reverse()),
      software.length > 0 &&
        aside(`It runs ${software.map(({ software, version }) => `${software} ${version}`).join(", ")}.`),
    )
  );
}

/** @param {FleetNode} node @param {Subject[]} subjects */
function leftOutNote(node, subjects) {
  const missing = (node.findings ?? 0) - subjects.reduce((sum, { findings }) => sum + findings.length, 0);
  const what = [missing > 0 && counted(missing, "finding"), subjects.some(({ cut }) => cut) && "some charts"].filter(
    Boolean,
  );
  const text = `To keep this file small, it leaves out ${what.join(" and ")} of this node. A report of a few nodes, with --nodes, has room for more.`;
  return what.length > 0 && html("p", { class: "note" }, subjects.length === 0 && `${node.reason}. `, text);
}

/** @param {string} name */
export function nodeView(name) {
  const node = nodesByName.get(name);
  if (!node)
    return pageTitle(
      "No such node",
      `This report has no node “${name}”. `,
      html("a", { href: "#nodes" }, "List them all"),
    );
  const detail = detailOf(node);
  const { subjects = [], events = [] } = detail;
  const facts = [
    node.rack !== undefined && `Rack ${report.racks[node.rack].path.join(" / ")}`,
    report.cohorts[node.cohort].name && `cohort ${report.cohorts[node.cohort].name}`,
    node.time === undefined ? "never measured" : `measured at ${formatTime(node.time)}`,
  ];
  const neighbours = [report.nodes[node.index - 1], report.nodes[node.index + 1]];
  const outlook = outlookOf(node);
  const evidence = div("stack");
  return [
    div(
      "masthead",
      pageTitle(
        span("row", span("name", name), badge(node.verdict), nodeTags(node)),
        facts.filter(Boolean).join(" · "),
      ),
      html(
        "nav",
        { class: "row wide", "aria-label": "Near this node" },
        html("a", { href: addressOf("heat", name) }, "Find in the heat map"),
        neighbours[0] && span("", "← ", nodeLink(neighbours[0].name)),
        neighbours[1] && span("", nodeLink(neighbours[1].name), " →"),
      ),
    ),
    div("pair", diagnosisCard(node, detail), serviceCard(node, detail), verdictsCard(node)),
    referencesCard(detail),
    evidence,
    inBatches(evidence, subjects, (subject) => subjectCard(subject, events), 6, 30),
    leftOutNote(node, subjects),
    div(
      "pair",
      resultsCard(node, detail),
      div(
        "stack",
        outlook.length > 0 && card("Outlook", html("ul", { class: "changes" }, outlook)),
        recordCard(events, detail),
      ),
    ),
  ];
}
