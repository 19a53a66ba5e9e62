import type { JSX } from "react";

import { report } from "../../api/client";
import type { CellDetails } from "../../api/types";
import { shortCommit } from "../../model/format";
import { findBreak } from "../../model/matrix";
import { Ago, Card } from "../../parts/layout";
import { CommitLink, OuterLink } from "../../parts/links";
import { StatusGrid, Tile } from "../../parts/StatusGrid";

export function RedSince({ details: { run, branch, history } }: { details: CellDetails }): JSX.Element | null {
  const broken = findBreak(history, (past) => past.status);
  if (!broken || history.every((past) => past.run === run.id)) return null;
  const { first, lastGood } = broken;
  const commit = (id: string): JSX.Element => <CommitLink repository={run.source.repository} commit={id} />;
  return (
    <p>
      Red on {branch} since {commit(first.commit)}
      {!lastGood && " or earlier"} (<OuterLink href={`/runs/${first.run}`}>run {first.run}</OuterLink>,{" "}
      <Ago time={first.created_at} />){lastGood && <>; it last passed at {commit(lastGood.commit)}</>}.
    </p>
  );
}

export function PastResults({ details }: { details: CellDetails }): JSX.Element {
  return (
    <Card
      title={`History on ${details.branch}`}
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
