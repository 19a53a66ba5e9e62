import { useMemo, type JSX } from "react";
import { Link } from "wouter";

import { useApi } from "../../api/queries";
import type { CellDetails, MatrixCell, Run } from "../../api/types";
import { unique } from "../../model/collections";
import { count, list } from "../../model/format";
import { blocks, problemsOf } from "../../model/matrix";
import { isFailure } from "../../model/status";
import { ShellCommand } from "../../parts/controls";
import { Card, Paged } from "../../parts/layout";
import { StatusBadge } from "../../parts/Status";
import { RedSince } from "../cell/PastResults";

function Age({ run, cell }: { run: Run; cell: MatrixCell }): JSX.Element {
  if (cell.age === "new")
    return <span className="badge bad filled">{run.base ? "new with this change" : "new since the run before"}</span>;
  if (cell.age === "old")
    return <span className="badge idle">{run.base ? "the base fails too" : "it failed before too"}</span>;
  return <span className="badge idle">no earlier result</span>;
}

function Diagnosis({ path }: { path: string }): JSX.Element | null {
  const details = useApi<CellDetails>(path).data;
  if (!details) return null;
  const { failure } = details.cell;
  const clues = [failure?.mismatch?.pattern, failure?.condition && `it fails ${failure.condition}`].filter(Boolean);
  return (
    <>
      {clues.length > 0 && <p className="sentence">{clues.join("; ")}</p>}
      <RedSince details={details} />
      <ShellCommand text={details.reproduce} />
    </>
  );
}

function Problem({ run, cells }: { run: Run; cells: [MatrixCell, ...MatrixCell[]] }): JSX.Element {
  const [first] = cells;
  const path = `/runs/${run.id}/cells/${first.id}`;
  const places = unique(cells.map((cell) => (cell.product ? `${cell.product} (${cell.arch})` : cell.arch)));
  return (
    <li className="problem">
      <div className="line">
        <StatusBadge status={first.regressed ? "slower" : first.status} label={first.regressed && "regressed"} />
        <h3>
          <Link href={path}>{list(unique(cells.map((cell) => cell.op)), 4)}</Link>
        </h3>
        {isFailure(first.status) && <Age run={run} cell={first} />}
        {!blocks(first) && <span className="badge idle">does not block: {first.excuse ?? "the arch is optional"}</span>}
        <span className="muted">
          {count(cells.length, "cell")}: {list(unique(cells.map((cell) => cell.dtype)))} on {list(places)}
        </span>
      </div>
      <p className="sentence">
        {first.reason} {first.slower && <Link href={`/runs/${run.id}/performance/${first.id}`}>See the timings</Link>}
      </p>
      {isFailure(first.status) && <Diagnosis path={path} />}
    </li>
  );
}

export function Problems({ run, cells }: { run: Run; cells: MatrixCell[] }): JSX.Element | null {
  const problems = useMemo(() => problemsOf(cells), [cells]);
  if (problems.length === 0) return null;
  return (
    <Card title="What went wrong">
      <Paged items={problems} size={4} noun="problems">
        {(shown) => (
          <ul className="rows">
            {shown.map((own) => (
              <Problem key={own[0].id} run={run} cells={own} />
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
