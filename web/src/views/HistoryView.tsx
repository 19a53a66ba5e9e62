import type { JSX } from "react";
import { Link, useSearchParams } from "wouter";

import { withQuery } from "../api/client";
import { useApi } from "../api/queries";
import type { Reply, Segment } from "../api/types";
import { HistoryChart } from "../charts/HistoryChart";
import { change, micros } from "../model/format";
import { Choice } from "../parts/controls";
import { Card, Title } from "../parts/layout";
import { CommitLink } from "../parts/links";
import { Empty, Loaded } from "../parts/Loaded";
import { OnBranch, type Place } from "../parts/OnBranch";
import { StatusBadge } from "../parts/Status";

/** It may come from the URL, so any text can stand for its dtype. */
type BenchmarkName = Record<keyof Reply<"/benchmarks">["benchmarks"][number], string>;

const nameOf = ({ op, dtype, benchmark }: BenchmarkName): string => `${op} ${dtype} ${benchmark}`;

function Shift({ by }: { by: number }): JSX.Element {
  return <StatusBadge status={by > 0 ? "slower" : "faster"} label={change(by)} />;
}

function Events({ segment, repository }: { segment: Segment; repository: string }): JSX.Element {
  const [first] = segment.points;
  return (
    <>
      {first && segment.differences.length > 0 && (
        <li>
          <span className="badge idle">new setup</span> from{" "}
          <CommitLink repository={repository} commit={first.commit} />: {segment.differences.join("; ")}. No commit is
          blamed.
        </li>
      )}
      {segment.changes.map((each) => (
        <li key={each.commit}>
          <Shift by={each.change} /> at <CommitLink repository={repository} commit={each.commit} />, after{" "}
          <CommitLink repository={repository} commit={each.previous_commit} />
          {each.card_changed && ", though the card changed too"}:{" "}
          <Link href={`/runs/${segment.points.find((point) => point.commit === each.commit)?.run}/performance`}>
            see its run
          </Link>
        </li>
      ))}
      {segment.creep !== null && (
        <li>
          <Shift by={segment.creep} /> of slow creep, which no one commit shows
        </li>
      )}
    </>
  );
}

function Histories({
  place: { project, branch, repository },
  name,
}: {
  place: Place;
  name: BenchmarkName;
}): JSX.Element {
  return (
    <Loaded query={useApi<Reply<"/history">>(withQuery("/history", { project, branch, ...name }))}>
      {({ series }) =>
        series.length === 0 ? (
          <Empty title="That benchmark has no history on this branch." />
        ) : (
          <div className="halves">
            {series.map((each) => (
              <Card
                key={each.product}
                title={each.product}
                aside={<span className="muted">Now {micros(each.segments.at(-1)?.points.at(-1)?.median ?? 0)}</span>}
              >
                <HistoryChart series={each} />
                <ul className="events">
                  {each.segments.map((segment, number) => (
                    <Events key={number} segment={segment} repository={repository} />
                  ))}
                </ul>
              </Card>
            ))}
          </div>
        )
      }
    </Loaded>
  );
}

function Branch({ place }: { place: Place }): JSX.Element {
  const [query, setQuery] = useSearchParams();
  const { project, branch } = place;
  const [op, dtype, benchmark] = [query.get("op"), query.get("dtype"), query.get("benchmark")];
  return (
    <Loaded query={useApi<Reply<"/benchmarks">>(withQuery("/benchmarks", { project, branch }))}>
      {({ benchmarks }) => {
        const name = op && dtype && benchmark ? { op, dtype, benchmark } : benchmarks[0];
        if (!name)
          return (
            <Empty title="Nothing has been timed on this branch.">
              Give an op a <code>benchmark</code>, and run a commit without local edits.
            </Empty>
          );
        const choose = (text: string): void =>
          setQuery({ project, branch, ...benchmarks.find((each) => nameOf(each) === text) });
        return (
          <>
            <div className="filters">
              <Choice label="Benchmark" value={nameOf(name)} onChange={choose} options={benchmarks.map(nameOf)} />
            </div>
            <Histories place={place} name={name} />
          </>
        );
      }}
    </Loaded>
  );
}

export function HistoryView(): JSX.Element {
  return (
    <>
      <Title text="Performance over commits" />
      <div className="joined-filters">
        <OnBranch>{(place) => <Branch place={place} />}</OnBranch>
      </div>
    </>
  );
}
