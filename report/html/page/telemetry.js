// The series behind a finding of telemetry.

import { Chart, numberAxis, timeAxis } from "./chart.js";
import { div } from "./elements.js";
import { capitalized, formatClock, formatDay, formatNumber, formatTime } from "./words.js";

/** @param {Plot} plot @param {number[]} run @returns {Point[]} */
function pointsOfRun({ start }, run) {
  return Array.from({ length: run.length / 2 }, (_, i) => [start + 60 * run[2 * i], run[2 * i + 1]]);
}

/** A state stands until it changes.
 * @param {Point[]} points @returns {Point[]} */
function withCorners(points) {
  return points.flatMap((point, i) => (i === 0 ? [point] : [[point[0], points[i - 1][1]], point]));
}

/** @param {Plot} plot @param {number[]} values */
function signalAxis({ kind, means }, values) {
  const unit = / in (\S+)$/.exec(means)?.[1];
  const axis = numberAxis(kind === "counter" ? "Change since the start" : (unit ?? "Value"), values);
  const isCode = kind !== "gauge" && values.every(Number.isInteger);
  return isCode ? { ...axis, ticks: axis.ticks.filter(Number.isInteger) } : axis;
}

/** Midnight is named by its day.
 * @param {Plot} plot @returns {import("./chart.js").Axis} */
function daysAndHours({ start, end }) {
  const axis = timeAxis([start, end]);
  return { ...axis, format: (time) => (time % 86400 === 0 ? formatDay(time) : axis.format(time)) };
}

/** @param {Plot} plot @param {Verdict} severity @param {number} since */
function signalChart(plot, severity, since) {
  const [own, ...siblings] = plot.lines.map(({ device, runs }) => ({
    device,
    runs: runs.map((run) => pointsOfRun(plot, run)),
  }));
  const values = [own, ...siblings].flatMap(({ runs }) => runs.flat().map(([, value]) => value));
  const title = capitalized(plot.means.replace(/^s of /, "seconds of "));
  const chart = new Chart(title, daysAndHours(plot), signalAxis(plot, values), 2);
  /** @param {string} look @param {string} name @param {Point[][]} runs */
  const draw = (look, name, runs) => {
    for (const run of runs) {
      if (run.length > 1) chart.line(look, name, plot.kind === "state" ? withCorners(run) : run);
      else chart.dot(look, "", run[0], `${formatNumber(run[0][1])} at ${formatTime(run[0][0])}`, 1.6);
    }
  };
  if (plot.silent) chart.area("silence", "No samples of it", [plot.silent, -Infinity], [plot.end, Infinity]);
  const names = siblings.length <= 3 ? siblings.map(({ device }) => device).join(", ") : "Its siblings";
  const others = siblings.length < plot.siblings ? `${siblings.length} of its ${plot.siblings} siblings` : names;
  for (const { runs } of siblings) draw("others", others, runs);
  if (since >= plot.start && since <= plot.end)
    chart.line("onset", `Known to be off from ${formatDay(since)}, ${formatClock(since)}`, [
      [since, -Infinity],
      [since, Infinity],
    ]);
  draw(`own ${severity}`, own.device || "The node", own.runs);
  const latest = own.runs.flat().pop();
  if (latest) {
    const name = `Its latest: ${formatNumber(latest[1])}`;
    chart.dot(`own ${severity}`, name, latest, `${name} at ${formatTime(latest[0])}`, 3.4);
  }
  return chart.figure();
}

/** @param {Subject} subject @param {Plot[]} plots */
export function telemetryCharts({ findings }, plots) {
  const since = Math.min(...findings.map((finding) => finding.since || Infinity));
  return div(
    "charts",
    plots.map((plot) => signalChart(plot, findings[0].severity, since)),
  );
}
