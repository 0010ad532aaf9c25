// What "healthy" is worth: the smallest fault that each metric can show.

import { report } from "./data.js";
import { aside, card, span } from "./elements.js";
import { sortableTable } from "./table.js";
import { counted, formatPercent } from "./words.js";

export function sensitivityCard() {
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
        metric.blind && span("muted", " (blind to 5%)"),
      ],
      key: (metric) => metric.name,
    },
    share("Now", "now"),
    share("After a rerun", "rerun"),
    share("There from the start", "start"),
  ];
  const cut = metrics.length < report.metrics ? ` These are the bluntest of ${counted(report.metrics, "metric")}.` : "";
  return card(
    "The smallest fault that shows",
    aside(`A fault of this size is found about half of the time, and a smaller one may pass as healthy.${cut}`),
    sortableTable("The smallest fault that shows", columns, metrics, { first: 5 }),
  );
}
