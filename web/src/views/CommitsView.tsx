import type { JSX } from "react";
import { Link } from "wouter";

import { withQuery } from "../api/client";
import { useApi } from "../api/queries";
import type { Reply } from "../api/types";
import { sortedBy, unique } from "../model/collections";
import { shortCommit } from "../model/format";
import { commitsOf, findBreak, type Commit } from "../model/matrix";
import { Ago, Card, Paged, Title } from "../parts/layout";
import { CommitLink } from "../parts/links";
import { Empty, Loaded } from "../parts/Loaded";
import { OnBranch, type Place } from "../parts/OnBranch";
import { StatusGrid, Tile } from "../parts/StatusGrid";

function CommitGrid({ commits, repository }: { commits: Commit[]; repository: string }): JSX.Element {
  const ops = unique(commits.flatMap((commit) => [...commit.ops.keys()])).sort();
  const rows = ops.map((op) => ({ op, broken: findBreak(commits, (commit) => commit.ops.get(op)?.status) }));
  return (
    <Paged items={sortedBy(rows, ({ broken }) => (broken ? 0 : 1))} size={50} noun="ops">
      {(shown) => (
        <StatusGrid label="Ops by commit">
          <thead>
            <tr>
              <th scope="col">Op</th>
              <th scope="col" className="since">
                Red since
              </th>
              {commits.map(({ id, run }) => (
                <th key={id} scope="col" className="upright">
                  <Link href={`/runs/${run}`}>
                    <code>{shortCommit(id)}</code>
                  </Link>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map(({ op, broken }) => (
              <tr key={op}>
                <th scope="row">{op}</th>
                <td className="since">
                  {broken && (
                    <>
                      <CommitLink repository={repository} commit={broken.first.id} />{" "}
                      <span className="muted">
                        {broken.lastGood ? <Ago time={1000 * broken.first.time} /> : "or earlier"}
                      </span>
                    </>
                  )}
                </td>
                {commits.map((commit, age) => {
                  const verdict = commit.ops.get(op);
                  const upToHere = findBreak(commits.slice(age), (each) => each.ops.get(op)?.status);
                  const isNew = upToHere?.lastGood !== undefined && upToHere.first === commit;
                  return (
                    <td key={commit.id}>
                      {verdict && (
                        <Tile
                          status={verdict.status}
                          subject={`${op} at ${shortCommit(commit.id)}`}
                          href={withQuery(`/runs/${verdict.run}`, { op })}
                          isNew={isNew}
                        />
                      )}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </StatusGrid>
      )}
    </Paged>
  );
}

function Branch({ project, branch, repository }: Place): JSX.Element {
  return (
    <Loaded query={useApi<Reply<"/grid">>(withQuery("/grid", { project, branch }), { refresh: 5 })}>
      {({ runs }) =>
        runs.length === 0 ? (
          <Empty title="No commit of this branch has been tested.">Runs with local edits do not count.</Empty>
        ) : (
          <Card
            title="Ops by commit"
            aside={<span className="muted">The newest is on the left. A filled tile is where an op went red.</span>}
          >
            <CommitGrid commits={commitsOf(runs)} repository={repository} />
          </Card>
        )
      }
    </Loaded>
  );
}

export function CommitsView(): JSX.Element {
  return (
    <>
      <Title text="Commits" />
      <OnBranch>{(place) => <Branch {...place} />}</OnBranch>
    </>
  );
}
