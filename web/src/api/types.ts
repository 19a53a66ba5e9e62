// The members that the dashboard reads. schemas/openapi.yaml describes them all.

export type CellStatus =
  | "queued"
  | "running"
  | "passed"
  | "xfailed"
  | "unsupported"
  | "failed"
  | "timed_out"
  | "no_agent"
  | "not_tested"
  | "error"
  | "cancelled";
export type RunStatus = "queued" | "running" | "passed" | "failed" | "incomplete";
export type Tally = Partial<Record<CellStatus, number>>;
export type Role = "reader" | "submitter" | "admin";

export interface Session {
  user: { name: string; role: Role } | null;
  anonymous_read: boolean;
  github_url: string;
}

export interface Run {
  id: number;
  project: string;
  status: RunStatus;
  reason: string;
  submitted_by: string;
  created_at: string;
  seconds: number;
  rerun_of: number | null;
  revision: number;
  notices: string[];
  waiting: { cells: number; reason: string }[];
  source: { commit: string; branch: string; dirty: boolean; repository: string; pull: number };
  base: { commit: string; baseline: string } | null;
  accepted_by: string;
  tally: Tally;
}

export interface Project {
  name: string;
  repositories: string[];
  branches: string[];
}

export interface GridRun {
  id: number;
  commit: string;
  committed_at: number;
  rerun_of: number | null;
  narrowing: string;
  ops: Record<string, CellStatus>;
}

export interface MatrixCell {
  id: number;
  op: string;
  dtype: string;
  arch: string;
  status: CellStatus;
  optional?: true;
  reason?: string;
  product?: string;
  excuse?: string;
  regressed?: true;
  age?: "new" | "old";
}

export interface Matrix {
  run: Run;
  job: number | null;
  later_run: number | null;
  cells: MatrixCell[];
}

export interface Shard {
  id: number;
  agent: string;
  device: string;
  product: string;
  start: number;
  end: number;
  open: boolean;
  cells: number;
  failed: number;
  lost: number;
  unanswered: number;
}

export interface Timing {
  processes: number;
  samples: number;
  median: number;
}

export interface Roofline {
  intensity: number;
  flops_per_second: number;
  bytes_per_second: number;
  bound: string | null;
  efficiency: number | null;
  peak_flops_per_second: number | null;
  peak_bytes_per_second: number | null;
}

export type SpeedVerdict = "slower" | "faster" | "same" | "inconclusive";

export interface Benchmark {
  name: string;
  head: Timing | null;
  base: Timing | null;
  verdict: SpeedVerdict | null;
  base_state: string | null;
  reason: string;
  min_effect: number;
  change: number | null;
  interval: [number, number] | null;
  speedup: number | null;
  roofline: Roofline | null;
  notes: string[];
}

export interface TimedCell {
  id: number;
  op: string;
  dtype: string;
  arch: string;
  product: string;
  benchmarks: Benchmark[];
}

export interface Samples {
  benchmarks: { benchmark: string; processes: number[][] }[];
}

export interface Mismatch {
  output: string;
  index: number[];
  actual: string;
  expected: string;
  atol: number;
  rtol: number;
  wrong_elements: number;
  elements: number;
  histogram: number[];
  pattern: string;
  allowance: string;
}

export interface Failure {
  case_id: string;
  inputs: string[];
  mismatch: Mismatch | null;
  trace: string;
  location: { path: string; line: number } | null;
  smallest_case: string;
  condition: string;
}

export type Resources = Record<"registers" | "spills" | "local_memory" | "shared_memory", number | null>;

export interface Kernel {
  source: string;
  compiler: string;
  api: string;
  resources: Resources;
  base_resources: Resources | null;
  change: string;
}

export type TestStatus = "passed" | "flaky" | "xfailed" | "skipped" | "failed" | "timed_out" | "not_run";

export interface Test {
  name: string;
  status: TestStatus;
  message: string;
  trace: string;
  seconds: number;
  location: { path: string; line: number } | null;
}

export interface PastTest {
  run: number;
  cell: number;
  commit: string;
  status: TestStatus;
  seconds: number;
}

export interface Cell {
  id: number;
  op: string;
  dtype: string;
  arch: string;
  status: CellStatus;
  reason: string;
  cases: number;
  failed_cases: number;
  refused_cases: number;
  worst_error: number | null;
  seconds: number;
  failure: Failure | null;
  notes: string[];
  benchmarks: Benchmark[];
  fails_at_base: boolean;
  excuse: string;
  kernel: Kernel | null;
  tests: Test[];
  ran_on: { agent: string; device: string; product: string; driver: string } | null;
}

export interface Attempt {
  id: number;
  part: number;
  agent: string;
  device: string;
  outcome: string;
  detail: string;
  seconds: number;
}

export interface PastCell {
  run: number;
  cell: number;
  commit: string;
  status: CellStatus;
  created_at: string;
}

export interface CellDetails {
  run: Run;
  cell: Cell;
  reproduce: string;
  attempts: Attempt[];
  artifacts: { id: number; name: string; size: number }[];
  branch: string;
  history: PastCell[];
}

export interface LogPart {
  text: string;
  next: number;
  open: boolean;
}

export interface Segment {
  differences: string[];
  points: { commit: string; run: number; median: number }[];
  changes: { commit: string; previous_commit: string; change: number; card_changed: boolean }[];
  creep: number | null;
}

export interface Series {
  product: string;
  segments: Segment[];
}

export interface BenchmarkName {
  op: string;
  dtype: string;
  benchmark: string;
}

export interface Agent {
  name: string;
  pool: string;
  version: string;
  labels: string[];
  connected: boolean;
  draining: boolean;
  pause: string;
  on_demand: boolean;
  expected: boolean;
  last_seen: string;
  devices: {
    id: string;
    arch: string;
    product: string;
    driver: string;
    memory_bytes: number;
    slots: number;
    lookahead: number;
  }[];
  use: { id: string; shards: number; faults: number; quarantine: string; quarantine_id: number }[];
}

export interface ArchLoad {
  arch: string;
  devices: number;
  cells: number;
  seconds: number;
  oldest_wait: number;
  median_wait: number | null;
  p95_wait: number | null;
  unserved: number;
}

export interface Usage {
  archs: ArchLoad[];
  devices: { pool: string; agent: string; device: string; busy: number }[];
}

export interface Approval {
  job: number;
  repository: string;
  pull: number;
  commit: string;
}
