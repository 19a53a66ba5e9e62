import type { MatrixCell } from "../api/types";
import { groupBy, least, sortedBy } from "./collections";
import { isFailure, isTrouble, rankOf } from "./status";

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
      cell.new_tests,
      cell.failed_tests,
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
