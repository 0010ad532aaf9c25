// What fleetvet embeds in the page. Times are seconds since 1970, and 0 where they are unknown.
// A number that names a row of a table is its index there.

type Verdict = "healthy" | "inconclusive" | "suspect" | "defective";

interface Summary {
  version: string;
  source: string;
  written: number;
  newest: number;
  synthetic: boolean;
  /** 0 for criteria that were learned for this report alone. */
  criteria: number;
  notes: string[];
  states: States;
  benchmarks: string[];
  /** The runs before this one, oldest first. `night` is 0 for a run that was no fleet job. */
  runs: { night: number; time: number }[];
  cohorts: { name: string }[];
  racks: { path: string[] }[];
  problems: Problem[];
  findings: FleetFinding[];
  nodes: FleetNode[];
  networks: Network[];
  /** The bluntest of the `metrics`, in that order. */
  sensitivity: Sensitivity[];
  metrics: number;
  risk?: Risk;
  plan?: Plan;
  simulation?: Comparison;
}

interface States {
  /** The first to end comes first. */
  waivers: Waiver[];
  /** Nodes that have a state and no verdict, such as the retired. `names` is a host list. */
  unjudged: { names: string; count: number; state: string; since: number; reason: string }[];
  /** One with no node has been taken out, or its node is retired. */
  marks: { id: string; serial: string; time: number; message: string; node?: number; device?: string }[];
  /** The rows of those three that found no room. */
  leftOut: number;
}

interface Waiver {
  nodes: number[];
  terms: string;
  reason: string;
  until: number;
}

/** The smallest faults that a metric shows, as shares. */
interface Sensitivity {
  cohort: string;
  name: string;
  now: number;
  rerun: number;
  start: number;
  blind: boolean;
}

interface Problem {
  devices: string;
  cause: string;
  next: string;
  action: string;
}

interface FleetFinding {
  kind: string;
  severity: Verdict;
  part: string;
  message: string;
  confirmed: boolean;
  since: number;
  nodes: number[];
}

interface FleetNode {
  /** Its place among the nodes, which are in natural order. The page adds it. */
  index: number;
  name: string;
  verdict: Verdict;
  cohort: number;
  rack?: number;
  /** A character for each benchmark; report/html/heat_map.hpp explains them. */
  heat: string;
  /** For each run, the first letter of its verdict, or a full stop. */
  past: string;
  time?: number;
  /** The leading finding, and how many there are. */
  reason?: string;
  findings?: number;
  deviation?: number;
  problem?: number;
  confirmed?: boolean;
  since?: number;
  /** A finding of the fleet accounts for it. */
  explained?: boolean;
  dips?: string;
  /** That it is healthy with its speed not verified, as a sentence. */
  unverified?: string;
  /** The first letter of each reference that its speed met: fleet, siblings, past, model. */
  basis: string;
  /** The time of the oldest result that its verdict rests on. */
  oldest?: number;
  /** Those of its findings; see report/finding_kind.hpp. */
  kinds?: string[];
  /** `step` and `state` are those of the last repair under the hold. */
  held?: { since: number; reason: string; byHand?: boolean; step?: string; state?: string };
  /** The circuit breaker has stopped its hold. */
  blocked?: boolean;
  maintenance?: { since: number; reason: string };
  /** The worst finding that a waiver covers. */
  waived?: string;
  offender?: "offender" | "ambiguous";
  /** Its reason last time, if it is better now. */
  was?: string;
}

interface Tables {
  metrics: Metric[];
  places: { name: string }[];
  /** Quantiles: of all devices' medians, and of the criterion's steps. */
  curves: { fleet: number[]; criterion?: number[] }[];
  versions: { software: string; version: string }[];
}

interface Metric {
  benchmark: string;
  metric: string;
  unit: string;
  better: "higher" | "lower" | "unknown";
}

/** Any part may be missing for want of room. */
interface NodeDetail {
  subjects?: Subject[];
  /** Those after the first. */
  problems?: Problem[];
  /** The ids and serials of the parts that its problems are about. */
  parts?: string[];
  /** The steps under its hold, oldest first. */
  repairs?: { time: number; step: string; state: string; detail: string }[];
  /** Its weakest results beside what healthy GPUs of its model reach. */
  references?: { subject: string; observed: number; expected: number; unit: string; allowance: string }[];
  events?: { time: number; text: string }[];
  /** For each benchmark, 0 or its weakest result: metric, place, value and deviation in percent. */
  results?: (0 | [number, number, number, number | null])[];
  versions?: number[];
}

/** One result, and all that was found of it. */
interface Subject {
  title: string;
  benchmark: string;
  findings: { severity: Verdict; kind: string; message: string; confirmed?: boolean; since?: number }[];
  chart?: Evidence;
  /** In place of the chart, for a finding of telemetry. */
  plots?: Plot[];
  /** Its chart found no room. */
  cut?: boolean;
}

/** One signal of a flagged device and of its siblings. */
interface Plot {
  means: string;
  /** A counter is given as its change since the start. */
  kind: "gauge" | "counter" | "state";
  start: number;
  end: number;
  /** The device's last sample, if that is long before the end. */
  silent?: number;
  /** How many it has. Not all may have found room. */
  siblings: number;
  /** The flagged device first. A run has no gap, and is pairs of the minutes since the start and a value. */
  lines: { device: string; runs: number[][] }[];
}

interface Evidence {
  metric: number;
  curves: number;
  /** Low, center and high. */
  band?: [number, number, number];
  /** Quantiles of its `count` steps. */
  cdf?: number[];
  count?: number;
  steps?: number[];
  siblings?: number[];
  limit?: number;
  baseline?: number;
  /** Its timeline: the seconds from each result to the next, starting from 1970, and their values. */
  gaps: number[];
  medians: number[];
}

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined | ((event: never) => void)>;
type Point = [number, number];

/** Two nodes of the network's own list, a metric, and its observed value, expected value and deviation. */
type NodePair = [number, number, number, number | null, number | null, number | null];

interface Network {
  benchmark: string;
  time: number;
  nodes: string[];
  /** The rows of the matrix, each a run of the nodes. */
  groups: { first: number; last: number; rack: string; lastRack: string }[];
  blamed: { kind: string; part: string; severity: Verdict; message: string; groups: number[] }[];
  /** Two groups, how many pairs were measured between them, how many of those are slow, and the worst. */
  cells: [number, number, number, number, NodePair][];
  slowest: NodePair[];
  metrics: { name: string; unit: string }[];
}

interface Risk {
  model: string;
  at: number;
  /** In seconds, as all durations are. */
  horizon: number;
  warnings: string[];
  texts: { text: string }[];
  /** A node, its chance of an incident, and the text of its reasons. The riskiest first. */
  nodes: [number, number, number][];
}

interface Plan {
  time: number;
  cost: number;
  fullCost: number;
  budget?: number;
  expected: number | null;
  findable: number | null;
  notes: string[];
  warnings: string[];
  benchmarks: { name: string; coverage: number; duration: number; timed: boolean; nodes: number }[];
  texts: { text: string }[];
  /** A node, how pressing it is (0 is most), the texts of its reason and benchmarks, its cost, and when it is next due. */
  nodes: [number, number, number, number, number, number][];
}

/** Null where it has no bound. */
interface Estimate {
  mean: number | null;
  low: number | null;
  high: number | null;
}

interface PolicyOutcome {
  policy: string;
  threshold: number;
  incidents: Estimate;
  preempted: Estimate;
  hours_between_incidents: Estimate;
  utilisation: Estimate;
  validation_hours: Estimate;
  user_gpu_hours: Estimate;
  goodput: Estimate;
  slowed: Estimate;
  gain: Estimate;
  gain_share: Estimate;
  time_share: Estimate;
  rule: string;
}

interface Advantage {
  over: string;
  goodput: Estimate;
  incidents: Estimate;
  validation_hours: Estimate;
}

/** What `simulate --json` prints. */
interface Comparison {
  scenario: string;
  time: string;
  sources: string[];
  caveat: string;
  nodes: number;
  days: number;
  seeds: number;
  policies: PolicyOutcome[];
  trade_off: PolicyOutcome[];
  ratios: { name: string; ours: Estimate; paper: number; is_share: boolean }[];
  replay: {
    nights: number;
    incidents: number;
    share: number;
    spent: number;
    node_days: Estimate;
    selector: Estimate;
    random: Estimate;
  };
  advantages: Advantage[];
}
