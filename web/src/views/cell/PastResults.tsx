import type { JSX } from "react";

import { report } from "../../api/client";
import type { CellDetails } from "../../api/types";
import { unique } from "../../model/collections";
import { shortCommit } from "../../model/format";
import { Ago, Card } from "../../parts/layout";
import { CommitLink, OuterLink } from "../../parts/links";
import { StatusGrid, Tile } from "../../parts/StatusGrid";

export function RedSince({ details: { run, since } }: { details: CellDetails }): JSX.Element | null {
  if (!since) return null;
  const commit = (id: string): JSX.Element => <CommitLink repository={run.source.repository} commit={id} />;
  return (
    <p>
      Red on {since.branch} since {commit(since.commit)}
      {!since.last_passed && " or earlier"} (<OuterLink href={`/runs/${since.run}`}>run {since.run}</OuterLink>,{" "}
      <Ago time={since.created_at} />){since.last_passed && <>; it last passed at {commit(since.last_passed)}</>}.
    </p>
  );
}

export function PastResults({ details }: { details: CellDetails }): JSX.Element {
  return (
    <Card
      title={`History on ${unique(details.history.map((past) => past.branch)).join(", and before on ")}`}
      aside={<span className="muted">Up to this run. The newest is on the left.</span>}
    >
      <RedSince details={details} />
      <div inert={report !== undefined}>
        <StatusGrid label="History">
          <tbody>
            <tr>
              {details.history.map((past) => (
                <td key={past.run}>
                  <Tile
                    status={past.status}
                    subject={`${shortCommit(past.commit)}, run ${past.run}`}
                    href={`/runs/${past.run}/cells/${past.cell}`}
                  />
                </td>
              ))}
            </tr>
          </tbody>
        </StatusGrid>
      </div>
    </Card>
  );
}
