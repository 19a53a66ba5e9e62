import type { CellStatus, GridRun, MatrixCell } from "../api/types";
import { groupBy, least, sortedBy } from "./collections";
import { isFailure, isPass, isTrouble, rankOf } from "./status";

export const blocks = (cell: MatrixCell): boolean => !cell.optional && !cell.excuse;

/** Lower comes first: new failures, then old ones, what did not run, and what blocks nothing. */
function urgencyOf(cell: MatrixCell): number {
  if (!isTrouble(cell.status)) return 100;
  return (blocks(cell) ? 0 : 50) + (isFailure(cell.status) && cell.age !== "old" ? 0 : 1 + rankOf(cell.status));
}

const mostUrgent = (cells: MatrixCell[]): number => least(cells.map(urgencyOf));

/** The cells of each op. Ops without trouble keep their order, so that rows stay put while a run goes on. */
export function rowsOf(cells: MatrixCell[]): [MatrixCell, ...MatrixCell[]][] {
  return sortedBy(groupBy(cells, (cell) => cell.op).values(), mostUrgent);
}

/** One fault is folded across dtypes and arches, whatever counts and sizes its reason holds. */
export function problemsOf(cells: MatrixCell[]): [MatrixCell, ...MatrixCell[]][] {
  const kindOf = (cell: MatrixCell): string =>
    JSON.stringify([
      isFailure(cell.status) && cell.op,
      cell.status,
      cell.age,
      cell.excuse,
      cell.optional,
      cell.reason?.replace(/[\d.]+|s\b/g, ""),
    ]);
  return sortedBy(
    groupBy(
      cells.filter((cell) => isTrouble(cell.status)),
      kindOf,
    ).values(),
    mostUrgent,
  );
}

export interface Verdict {
  status: CellStatus;
  run: number;
}

export interface Commit {
  id: string;
  time: number;
  run: number;
  ops: Map<string, Verdict>;
}

/** A rerun stands for its run, but only a pass or a failure replaces what that found. */
function withRerunsFolded(runs: GridRun[]): GridRun[] {
  const latest = new Map<number | null, GridRun>();
  for (const run of sortedBy(runs, (each) => each.id)) {
    const found = Object.entries(latest.get(run.rerun_of)?.ops ?? {});
    const standing = found.filter(([op, status]) => isFailure(status) && !isPass(run.ops[op] ?? status));
    latest.delete(run.rerun_of);
    latest.set(run.id, { ...run, ops: { ...run.ops, ...Object.fromEntries(standing) } });
  }
  return [...latest.values()];
}

/** Where a commit has several runs the worst counts. A pass that may have left out what was failing counts as none. */
export function commitsOf(runs: GridRun[]): Commit[] {
  const failingIn = new Map<string, Set<string>>();
  const oldestFirst = [...groupBy(runs, (run) => run.commit).values()].reverse();
  const commits = oldestFirst.map((own) => {
    const ops = new Map<string, Verdict>();
    for (const run of withRerunsFolded(own)) {
      for (const [op, status] of Object.entries(run.ops)) {
        const narrowings = failingIn.get(op) ?? new Set();
        failingIn.set(op, narrowings);
        if (isFailure(status)) narrowings.add(run.narrowing);
        if (isPass(status)) narrowings.delete(run.narrowing);
        if (isPass(status) && !run.narrowing) narrowings.clear();
        if (rankOf(status) < rankOf(ops.get(op)?.status ?? "unsupported") || !ops.has(op))
          ops.set(op, { status, run: run.id });
      }
    }
    for (const [op, verdict] of ops) {
      if (isPass(verdict.status) && failingIn.get(op)?.size) verdict.status = "not_tested";
    }
    return { id: own[0].commit, time: own[0].committed_at, run: own[0].id, ops };
  });
  return commits.reverse();
}

/** Of items that come newest first, the oldest of the failures that lead them, and the pass before it. */
export function findBreak<T>(
  items: T[],
  statusOf: (item: T) => CellStatus | undefined,
): { first: T; lastGood?: T } | undefined {
  let first: T | undefined;
  for (const item of items) {
    const status = statusOf(item);
    if (status && isPass(status)) return first && { first, lastGood: item };
    if (status && isFailure(status)) first = item;
  }
  return first && { first };
}
