import type { JSX } from "react";
import { Link } from "wouter";

import { apiUrl, isAbridged, report } from "../../api/client";
import { useApi } from "../../api/queries";
import type { CellDetails, Kernel, Resources } from "../../api/types";
import { bytes, count, duration, integer, percent } from "../../model/format";
import { isOver, toneOf } from "../../model/status";
import { ShellCommand } from "../../parts/controls";
import { GpuTime } from "../../parts/GpuTime";
import { Card, Facts, Paged, Table, Title } from "../../parts/layout";
import { Origin, OuterLink } from "../../parts/links";
import { Loaded } from "../../parts/Loaded";
import { StatusBadge } from "../../parts/Status";
import { Attempts } from "./Attempts";
import { FailingCase } from "./FailingCase";
import { Grades } from "./Grades";
import { PastResults } from "./PastResults";
import { Tests } from "./Tests";

const RESOURCES: [keyof Resources, string][] = [
  ["registers", "Registers"],
  ["spills", "Spills"],
  ["local_memory", "Local memory, bytes"],
  ["shared_memory", "Shared memory, bytes"],
];

function KernelCard({ kernel }: { kernel: Kernel }): JSX.Element {
  const sides = kernel.base_resources ? [kernel.base_resources, kernel.resources] : [kernel.resources];
  return (
    <Card
      title="Kernel"
      aside={
        <span className="muted">
          {kernel.source}, by {kernel.compiler}
        </span>
      }
    >
      {kernel.change && <p className="notice doubtful">{kernel.change}</p>}
      <Table label="Resources" columns={["Resource", ...(kernel.base_resources ? ["Base"] : []), "This run"]}>
        {RESOURCES.map(([key, name]) => (
          <tr key={key}>
            <th scope="row">{name}</th>
            {sides.map((side, index) => (
              <td key={index}>{side[key] ?? "unknown"}</td>
            ))}
          </tr>
        ))}
      </Table>
    </Card>
  );
}

function Artifacts({ details: { run, artifacts } }: { details: CellDetails }): JSX.Element {
  return (
    <Card title="Artifacts">
      <ul className="rows">
        {artifacts.map(({ id, name, size }) => (
          <li key={id}>
            {report ? (
              name
            ) : (
              <a href={apiUrl(`/runs/${run.id}/artifacts/${id}`)} download={name}>
                {name}
              </a>
            )}{" "}
            <span className="muted">{bytes(size)}</span>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Needs({ details: { run, needs } }: { details: CellDetails }): JSX.Element {
  return (
    <Paged items={needs} size={5} noun="cells">
      {(shown) =>
        shown.map(({ id, op, dtype, arch, status }) => (
          <p key={id} className="line">
            <Link href={`/runs/${run.id}/cells/${id}`}>
              {op} {dtype} on {arch}
            </Link>
            <StatusBadge status={status} />
          </p>
        ))
      }
    </Paged>
  );
}

function Summary({ details }: { details: CellDetails }): JSX.Element {
  const { run, cell, reproduce } = details;
  const counts = [
    count(cell.cases, cell.tests.length > 0 ? "test" : "case"),
    cell.failed_cases && `${integer(cell.failed_cases)} failed`,
    cell.refused_cases && `${integer(cell.refused_cases)} more refused`,
  ];
  return (
    <Card title="Result">
      {cell.reason && <p className={`notice ${toneOf(cell.status)}`}>{cell.reason}</p>}
      <Facts
        of={{
          "At the base": cell.fails_at_base && "It fails in the same way",
          "Does not block": cell.excuse,
          Reused: cell.reused_from !== null && (
            <>
              Nothing that it rests on has changed since{" "}
              <OuterLink href={`/runs/${cell.reused_from}`}>run {cell.reused_from}</OuterLink>
            </>
          ),
          Needs: details.needs.length > 0 && <Needs details={details} />,
          Environment: cell.environment,
          "Ran on": cell.ran_on && `${cell.ran_on.product} (${cell.ran_on.agent}, ${cell.ran_on.device})`,
          Driver: cell.ran_on?.driver,
          Ran: cell.cases > 0 && `${counts.filter(Boolean).join(", ")}, in ${duration(cell.seconds)}`,
          "GPU time": cell.gpu_seconds && <GpuTime seconds={cell.gpu_seconds} />,
          "Worst error": cell.worst_error !== null && `${percent(cell.worst_error)} of the tolerance`,
          Timed: cell.benchmarks.length > 0 && (
            <Link href={`/runs/${run.id}/performance/${cell.id}`}>{count(cell.benchmarks.length, "benchmark")}</Link>
          ),
          Notes:
            cell.notes.length > 0 &&
            cell.notes.map((note) => (
              <p key={note} className="sentence">
                {note}
              </p>
            )),
          Reproduce: <ShellCommand text={reproduce} />,
        }}
      />
    </Card>
  );
}

function Details({ details }: { details: CellDetails }): JSX.Element {
  const { run, cell, artifacts, attempts } = details;
  return (
    <>
      <div className="line">
        <Title text={`${cell.op} ${cell.dtype} ${cell.arch}`}>
          {cell.op}{" "}
          <span className="muted">
            {cell.dtype} on {cell.arch}
          </span>
        </Title>
        <span role="status">
          <StatusBadge status={cell.status} />
        </span>
      </div>
      <p className="byline">
        <Link href={`/runs/${run.id}`}>
          Run {run.id} of {run.project}
        </Link>
        <Origin source={run.source} />
      </p>
      {isAbridged(`/runs/${run.id}/cells/${cell.id}`) && (
        <p className="notice">
          This report has no room for this cell's log and history. <code>fleetctl logs {run.id}</code> prints the logs.
        </p>
      )}
      <Summary details={details} />
      {cell.failure && <FailingCase failure={cell.failure} />}
      {cell.tests.length > 0 && <Tests details={details} />}
      {cell.grade && <Grades grade={cell.grade} />}
      {details.history.length > 0 && <PastResults details={details} />}
      {(cell.kernel || artifacts.length > 0) && (
        <div className="halves">
          {cell.kernel && <KernelCard kernel={cell.kernel} />}
          {artifacts.length > 0 && <Artifacts details={details} />}
        </div>
      )}
      {attempts.length > 0 && <Attempts run={run.id} attempts={attempts} />}
    </>
  );
}

export function CellView({ run, cell }: { run: string; cell: string }): JSX.Element {
  const path = `/runs/${encodeURIComponent(run)}/cells/${encodeURIComponent(cell)}`;
  const query = useApi<CellDetails>(path, { refresh: (details) => !isOver(details.cell.status) && 1 });
  return (
    <>
      {!query.data && <Title text={`A cell of run ${run}`} />}
      <Loaded query={query}>{(details) => <Details details={details} />}</Loaded>
    </>
  );
}
