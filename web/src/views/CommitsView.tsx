import type { JSX } from "react";
import { Link } from "wouter";

import { withQuery } from "../api/client";
import { useApi } from "../api/queries";
import type { Grid } from "../api/types";
import { sortedBy } from "../model/collections";
import { shortCommit } from "../model/format";
import { Ago, Card, Paged, Title } from "../parts/layout";
import { CommitLink } from "../parts/links";
import { Empty, Loaded } from "../parts/Loaded";
import { OnBranch, type Place } from "../parts/OnBranch";
import { StatusGrid, Tile } from "../parts/StatusGrid";

type Op = Grid["ops"][number];

function Since({ of: { since, is_removed }, repository }: { of: Op; repository: string }): JSX.Element | null {
  if (is_removed) return <span className="muted">removed</span>;
  return (
    since && (
      <>
        <CommitLink repository={repository} commit={since.commit} />{" "}
        <span className="muted">{since.last_passed ? <Ago time={1000 * since.committed_at} /> : "or earlier"}</span>
      </>
    )
  );
}

function CommitGrid({ grid: { commits, ops }, repository }: { grid: Grid; repository: string }): JSX.Element {
  return (
    <Paged items={sortedBy(ops, ({ since, is_removed }) => (since ? 0 : is_removed ? 2 : 1))} size={50} noun="ops">
      {(shown) => (
        <StatusGrid label="Ops by commit">
          <thead>
            <tr>
              <th scope="col">Op</th>
              <th scope="col" className="since">
                Red since
              </th>
              {commits.map(({ commit, run }) => (
                <th key={commit} scope="col" className="upright">
                  <Link href={`/runs/${run}`}>
                    <code>{shortCommit(commit)}</code>
                  </Link>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row) => (
              <tr key={row.op}>
                <th scope="row">{row.op}</th>
                <td className="since">
                  <Since of={row} repository={repository} />
                </td>
                {commits.map(({ commit }, age) => {
                  const verdict = row.verdicts[age];
                  return (
                    <td key={commit}>
                      {verdict && (
                        <Tile
                          status={verdict.status}
                          subject={`${row.op} at ${shortCommit(commit)}`}
                          href={withQuery(`/runs/${verdict.run}`, { op: row.op })}
                          isNew={verdict.is_break}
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
    <Loaded query={useApi<Grid>(withQuery("/grid", { project, repository, branch }), { refresh: 5 })}>
      {(grid) =>
        grid.commits.length === 0 ? (
          <Empty title="No commit of this branch has been tested.">Runs with local edits do not count.</Empty>
        ) : (
          <Card
            title="Ops by commit"
            aside={<span className="muted">The newest is on the left. A filled tile is where an op went red.</span>}
          >
            <CommitGrid grid={grid} repository={repository} />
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
