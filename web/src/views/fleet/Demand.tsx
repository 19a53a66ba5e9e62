import { Fragment, type JSX } from "react";
import { Link } from "wouter";

import type { ArchDemand, Usage } from "../../api/types";
import { most } from "../../model/collections";
import { count, duration, integer } from "../../model/format";
import { Table } from "../../parts/layout";
import { Empty } from "../../parts/Loaded";
import { Meter } from "../../parts/Meter";
import { StatusBadge } from "../../parts/Status";

const keyOf = (load: ArchDemand): string => JSON.stringify([load.pool, load.arch]);

function Waits({ load }: { load: ArchDemand }): JSX.Element {
  return (
    <>
      {load.waits.map(({ reason, cells, runs, run_count }) => (
        <li key={reason}>
          <strong>
            {count(cells, "cell")} for {load.arch} in {load.pool}:
          </strong>{" "}
          {reason}. Waiting:{" "}
          {runs.map((run, index) => (
            <Fragment key={run}>
              {index > 0 && ", "}
              <Link href={`/runs/${run}`}>run {run}</Link>
            </Fragment>
          ))}
          {run_count > runs.length && ` and ${integer(run_count - runs.length)} more`}
        </li>
      ))}
    </>
  );
}

export function Demand({ usage: { archs, bottleneck } }: { usage: Usage }): JSX.Element {
  if (archs.length === 0) return <Empty title="No run has asked for a device in the last day." />;
  const longest = most(archs.map((load) => load.p95_wait ?? 0));
  return (
    <>
      {bottleneck && (
        <p className="notice doubtful">
          The bottleneck is {bottleneck.arch} in pool {bottleneck.pool}.
        </p>
      )}
      <Table
        label="Demand by arch"
        columns={["Arch", "Pool", "Devices", "Queued now", "Work queued", "Oldest", "Median wait", "95th percentile"]}
      >
        {archs.map((load) => (
          <tr key={keyOf(load)}>
            <th scope="row">{load.arch}</th>
            <td>{load.pool}</td>
            <td>
              <span className="line">
                {load.devices}
                {load.unserved > 0 && (
                  <StatusBadge status="no_agent" label={`${count(load.unserved, "run")} found none`} />
                )}
              </span>
            </td>
            <td>{load.cells ? count(load.cells, "cell") : "–"}</td>
            <td>{load.cells ? duration(load.seconds) : "–"}</td>
            <td>{load.cells ? duration(load.oldest_wait) : "–"}</td>
            <td>{load.median_wait === null ? "–" : duration(load.median_wait)}</td>
            <td>
              {load.p95_wait === null ? (
                "–"
              ) : (
                <Meter share={load.p95_wait / (longest || 1)} text={duration(load.p95_wait)} />
              )}
            </td>
          </tr>
        ))}
      </Table>
      {bottleneck && (
        <ul className="rows" aria-label="Why cells wait">
          {archs.map((load) => (
            <Waits key={keyOf(load)} load={load} />
          ))}
        </ul>
      )}
    </>
  );
}
