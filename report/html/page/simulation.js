// The simulator's comparison of validation policies.

import { Chart, numberAxis } from "./chart.js";
import { report } from "./data.js";
import { aside, card, div, html, meter, pageTitle, span, statistic, withCode } from "./elements.js";
import { sortableTable } from "./table.js";
import { counted, formatNumber, formatPercent, formatTime } from "./words.js";

/** @param {number} value */
function threeDigits(value) {
  return formatNumber(Number(value.toPrecision(3)));
}

/** @param {number} share */
function finePercent(share) {
  return `${(share * 100).toFixed(1)}%`;
}

/** @param {number} share */
function finerPercent(share) {
  return `${(share * 100).toFixed(2)}%`;
}

/** @param {Estimate} estimate @param {(value: number) => string} format */
function intervalOf({ low, high }, format) {
  return low === null || high === null ? "no bound" : `${format(low)} to ${format(high)}`;
}

/** A difference in goodput, in percentage points.
 * @param {number} share */
function points(share) {
  return `${share > 0 ? "+" : ""}${(share * 100).toFixed(2)}`;
}

/** @type {Record<string, string>} */
const policyNames = {
  none: "No validation",
  full: "The full set before each job",
  periodic: "Periodic",
  random: "Random, at the selector's cost",
  selector: "The selector",
  size: "By job size, tuned",
  age: "By age, tuned",
  "equal-risk": "The selector with no risk model",
  ideal: "An ideal cluster",
};

/** The result of an earlier release has none.
 * @param {PolicyOutcome[]} policies */
function hasGoodput(policies) {
  return policies.some((row) => row.goodput.mean !== null);
}

/** @param {Comparison} comparison */
function goodputTotals({ policies }) {
  const selector = policies.find((row) => row.policy === "selector");
  const full = policies.find((row) => row.policy === "full");
  if (!selector || !full || !hasGoodput(policies)) return null;
  /** @param {string} name @param {Estimate} estimate @param {(value: number) => string} format */
  const total = (name, estimate, format) => statistic(name, format(estimate.mean ?? 0), intervalOf(estimate, format));
  const share = "The selector's share of that gain";
  return div("totals roomy", [
    total("The selector's gain in goodput, in points", selector.gain, points),
    total("The full set's gain in goodput, in points", full.gain, points),
    selector.gain_share.mean === null
      ? statistic(share, "n/a", "the full set has no measurable gain")
      : total(share, selector.gain_share, finePercent),
    total("Its share of the full set's validation time", selector.time_share, finePercent),
  ]);
}

/** @param {Comparison} comparison */
function advantagesCard({ advantages, policies }) {
  /** @param {string} title @param {(row: Advantage) => Estimate} of @param {(value: number) => string} format
   * @returns {import("./table.js").Column<Advantage>} */
  const column = (title, of, format) => ({
    title,
    key: (row) => of(row).mean ?? 0,
    show: (row) => [format(of(row).mean ?? 0), " ", span("muted small", `(${intervalOf(of(row), format)})`)],
  });
  /** @param {number} value */
  const signed = (value) => `${value > 0 ? "+" : ""}${threeDigits(value)}`;
  /** @type {import("./table.js").Column<Advantage>[]} */
  const columns = [
    { title: "The selector, against", show: ({ over }) => policyNames[over] ?? over },
    column("Goodput, points", (row) => row.goodput, points),
    column("Incidents", (row) => row.incidents, signed),
    column("Validation, node-hours", (row) => row.validation_hours, signed),
  ];
  const rules = policies
    .filter(({ rule }) => rule)
    .map(({ policy, rule }) => `By ${policy}, within the selector's time: ${rule}.`);
  return (
    advantages.length > 0 &&
    card("Differences, paired by seed", [sortableTable("Differences", columns, advantages), aside(rules.join(" "))])
  );
}

/** @param {Comparison} comparison */
function policiesCard({ policies }) {
  /** @param {string} title @param {(row: PolicyOutcome) => Estimate} of @param {(value: number) => string} format
   * @returns {import("./table.js").Column<PolicyOutcome>} */
  const column = (title, of, format) => {
    const highest = Math.max(...policies.map((row) => of(row).mean ?? 0));
    return {
      title,
      key: (row) => of(row).mean ?? Number.MAX_VALUE,
      show(row) {
        const { mean } = of(row);
        if (mean === null) return span("muted", "no bound");
        return [meter(highest > 0 ? mean / highest : 0, format(mean)), div("muted small", intervalOf(of(row), format))];
      },
    };
  };
  /** @type {import("./table.js").Column<PolicyOutcome>[]} */
  const columns = [
    {
      title: "Policy",
      show: ({ policy }) => html(policy === "selector" ? "strong" : "span", {}, policyNames[policy] ?? policy),
    },
    ...(hasGoodput(policies)
      ? [
          column("Goodput", (row) => row.goodput, finerPercent),
          column("Lost to slow nodes", (row) => row.slowed, finerPercent),
        ]
      : []),
    column("Node-hours between incidents", (row) => row.hours_between_incidents, threeDigits),
    column("Utilisation", (row) => row.utilisation, finePercent),
    column("Validation, node-hours", (row) => row.validation_hours, threeDigits),
    column("Users' GPU hours", (row) => row.user_gpu_hours, threeDigits),
  ];
  const idealLast = [...policies].sort((a, b) => Number(a.policy === "ideal") - Number(b.policy === "ideal"));
  return card("Policies: means, with 95% intervals", sortableTable("Policies", columns, idealLast));
}

/** @param {PolicyOutcome[]} outcomes @param {string} title @param {string} label
 * @param {(row: PolicyOutcome) => Estimate} of @param {number} factor */
function tradeOffChart(outcomes, title, label, of, factor) {
  const rows = outcomes
    .map((row) => {
      const [mean, low, high] = [of(row).mean, of(row).low, of(row).high].map(
        (value) => (value ?? Number.NaN) * factor,
      );
      return { cost: row.validation_hours.mean ?? 0, mean, low, high, threshold: row.threshold };
    })
    .filter(({ mean }) => Number.isFinite(mean));
  const x = numberAxis(
    "Validation, node-hours",
    rows.map(({ cost }) => cost),
  );
  const chart = new Chart(
    title,
    x,
    numberAxis(
      label,
      rows.flatMap(({ mean, low, high }) => [mean, low, high]),
    ),
    2,
  );
  chart.line(
    "criterion",
    "The selector, as its threshold varies",
    rows.map(({ cost, mean }) => [cost, mean]),
  );
  for (const { cost, mean, low, high, threshold } of rows) {
    if (Number.isFinite(low + high))
      chart.line("trail", "95% interval", [
        [cost, low],
        [cost, high],
      ]);
    chart.dot(
      "criterion",
      "",
      [cost, mean],
      `${threeDigits(mean)} at a threshold of ${formatPercent(threshold, 2)}`,
      3.4,
    );
  }
  return chart.figure();
}

/** @param {Comparison} comparison */
function replayCard({ replay }) {
  /** @param {Estimate} estimate */
  const count = (estimate) => `${threeDigits(estimate.mean ?? 0)} (${intervalOf(estimate, threeDigits)})`;
  const spread = replay.node_days.mean === null ? "" : ` (${intervalOf(replay.node_days, finePercent)})`;
  const setting = `Over ${counted(replay.nights, "night")} with ${counted(replay.incidents, "incident")}, on ${finePercent(replay.spent)}${spread} of the node-days`;
  return (
    replay.nights > 0 &&
    card(
      "Nights replayed",
      html(
        "p",
        {},
        `${setting}, the selector pre-empts ${count(replay.selector)}, and random choice ${count(replay.random)}.`,
      ),
    )
  );
}

export function simulationView() {
  const { simulation } = report;
  if (!simulation)
    return pageTitle("Simulation", withCode("The store has no simulation. `fleetvet simulate` runs one."));
  const { scenario, nodes, days, seeds, time, ratios, trade_off: tradeOff, sources } = simulation;
  const facts = `Simulated, not measured: ${counted(nodes, "node")} over ${counted(days, "day")}, with ${counted(seeds, "seed")}. Each range is a 95% interval. It was run at ${formatTime(Date.parse(time) / 1000)}.`;
  const headlines = ratios.map(({ name, ours, paper, is_share: isShare }) => {
    const format = isShare
      ? finePercent
      : (/** @type {number} */ value) => `${formatNumber(Number(value.toFixed(2)))} ×`;
    return statistic(
      name,
      ours.mean === null ? "no bound" : format(ours.mean),
      `${intervalOf(ours, format)}; the paper has ${isShare ? `${formatNumber(paper * 100)}%` : format(paper)}`,
    );
  });
  return [
    pageTitle(`Simulation: ${scenario}`, facts),
    goodputTotals(simulation),
    policiesCard(simulation),
    advantagesCard(simulation),
    tradeOff.length > 1 &&
      card(
        "The trade-off",
        div(
          "charts",
          tradeOffChart(tradeOff, "Protection", "Incidents that broke a job", (row) => row.incidents, 1),
          hasGoodput(tradeOff)
            ? tradeOffChart(tradeOff, "Goodput", "Goodput, %", (row) => row.goodput, 100)
            : tradeOffChart(tradeOff, "Utilisation", "Node-hours of kept work, %", (row) => row.utilisation, 100),
        ),
      ),
    replayCard(simulation),
    ratios.length > 0 && [div("totals roomy", headlines), aside(simulation.caveat)],
    sources.length > 0 &&
      card(
        "What it rests on",
        sources.map((source) => html("p", {}, source)),
      ),
  ];
}
