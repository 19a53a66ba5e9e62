import type { Benchmark, CellStatus, Run, TestStatus } from "../api/types";

export type Status = CellStatus | Run["status"] | NonNullable<Benchmark["verdict"]> | TestStatus;
export type Tone = "bad" | "doubtful" | "active" | "good" | "idle";

/** From the most to the least in need of attention. */
const TONES: Record<Status, Tone> = {
  failed: "bad",
  timed_out: "bad",
  slower: "bad",
  error: "doubtful",
  no_agent: "doubtful",
  not_tested: "doubtful",
  cancelled: "doubtful",
  incomplete: "doubtful",
  not_run: "doubtful",
  quarantined: "doubtful",
  flaky: "doubtful",
  inconclusive: "doubtful",
  running: "active",
  queued: "idle",
  skipped: "idle",
  faster: "good",
  xfailed: "good",
  passed: "good",
  same: "idle",
  unsupported: "idle",
};
const RANKS = Object.fromEntries(Object.keys(TONES).map((status, rank) => [status, rank])) as Record<Status, number>;

export const toneOf = (status: Status): Tone => TONES[status];
export const rankOf = (status: Status): number => RANKS[status];
export const labelOf = (status: string): string =>
  status === "xfailed" ? "expected failure" : status.replaceAll("_", " ");
export const isOver = (status: Status): boolean => status !== "queued" && status !== "running";
export const isFailure = (status: Status): boolean => toneOf(status) === "bad";
export const isPass = (status: Status): boolean => status === "passed" || status === "xfailed";
export const isTrouble = (status: Status): boolean => isFailure(status) || toneOf(status) === "doubtful";
