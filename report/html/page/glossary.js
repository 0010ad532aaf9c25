// The words that the page takes for granted, folded away at its foot.

import { html } from "./elements.js";

const meanings = {
  defective: "Clearly at fault. It should leave service.",
  suspect: "Worse than it should be, but not enough to be a defect; or set up unlike its cohort.",
  inconclusive: "Something that was expected was not measured, is too old, or had nothing to be compared with.",
  healthy: "All that was expected was measured, and no fault showed.",
  confirmed: "An earlier result showed it too.",
  cohort: "Nodes of the same hardware. A node is compared only with its own cohort, which messages call the fleet.",
  siblings: "The other devices of that kind in the same node.",
  criterion: "What healthy devices of a cohort reach in one metric, learned from their results.",
  "healthy band": "The criterion, plus and minus its tolerance. The median of a healthy run lies within it.",
  step: "One timed repetition within a run of a benchmark.",
  CDF: "For each value, the share of a run's steps that are at or below it.",
  "blind to 5%": "The metric is too noisy to show a loss of 5%, even after a rerun.",
  held: "Taken out of service by fleetvet, which also lifts the hold.",
  "circuit breaker": "The limit on how many nodes fleetvet holds. Many defects at once may have one cause.",
  "repeat offender": "A node that is in more failed jobs than their users, sizes and lengths explain.",
  incident: "A failure of the node, a hold, or a confirmed defect.",
  goodput: "The share of the busy nodes' time that is work which is kept. A point is 1% of that time.",
};

export function glossary() {
  return html(
    "details",
    {},
    html("summary", {}, "What the words mean"),
    html(
      "dl",
      {},
      Object.entries(meanings).map(([word, meaning]) => [html("dt", {}, word), html("dd", {}, meaning)]),
    ),
  );
}
