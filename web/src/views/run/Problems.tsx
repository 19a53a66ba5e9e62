import { useMemo, type JSX } from "react";
import { Link } from "wouter";

import { useApi } from "../../api/queries";
import type { CellDetails, MatrixCell, Run } from "../../api/types";
import { sortedBy, unique } from "../../model/collections";
import { count, integer, list } from "../../model/format";
import { blocks, problemsOf } from "../../model/matrix";
import { isFailure } from "../../model/status";
import { ShellCommand } from "../../parts/controls";
import { Card, Paged } from "../../parts/layout";
import { StatusBadge } from "../../parts/Status";
import { RedSince } from "../cell/PastResults";

function Age({ run, cell }: { run: Run; cell: MatrixCell }): JSX.Element {
  const { new_tests = 0, failed_tests = 0 } = cell;
  if (new_tests > 0 && new_tests < failed_tests)
    return (
      <span className="badge bad filled">
        {integer(new_tests)} of {count(failed_tests, "failed test")} {new_tests === 1 ? "is" : "are"} new
      </span>
    );
  if (cell.age === "new")
    return <span className="badge bad filled">{run.base ? "new with this change" : "new since the run before"}</span>;
  if (cell.age === "old")
    return <span className="badge idle">{run.base ? "the base fails too" : "it failed before too"}</span>;
  return <span className="badge idle">no earlier result</span>;
}

/** Up to so many failed tests each get a command of their own, in place of one for the whole suite. */
const MOST_TEST_COMMANDS = 3;

function Diagnosis({ path }: { path: string }): JSX.Element | null {
  const details = useApi<CellDetails>(path).data;
  if (!details) return null;
  const { failure } = details.cell;
  const clues = [failure?.mismatch?.pattern, failure?.condition && `it fails ${failure.condition}`].filter(Boolean);
  const failed = details.cell.tests.filter((test) => isFailure(test.status));
  const commands =
    failed.length > 0 && failed.length <= MOST_TEST_COMMANDS
      ? sortedBy(failed, (test) => (test.is_new ? 0 : 1)).map((test) => test.reproduce ?? details.reproduce)
      : [details.reproduce];
  return (
    <>
      {clues.length > 0 && <p className="sentence">{clues.join("; ")}</p>}
      <RedSince details={details} />
      {unique(commands).map((text) => (
        <ShellCommand key={text} text={text} />
      ))}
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
