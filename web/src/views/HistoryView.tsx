import type { JSX } from "react";
import { Link, useSearchParams } from "wouter";

import { withQuery } from "../api/client";
import { useApi } from "../api/queries";
import type { Reply } from "../api/types";
import { HistoryChart } from "../charts/HistoryChart";
import { sortedBy } from "../model/collections";
import { change, micros } from "../model/format";
import { dayOf, pageOf, type Series } from "../model/history";
import { Choice, useParameter } from "../parts/controls";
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

const RUNS_SHOWN = 100;
/** Pages overlap, since a step needs commits on both of its sides. */
const RUNS_A_PAGE = 80;

/** What happened, in the order of time. */
function Events({ series, repository }: { series: Series; repository: string }): JSX.Element {
  const link = (commit: string): JSX.Element => <CommitLink repository={repository} commit={commit} />;
  const events: [place: number, text: JSX.Element][] = [];
  for (const { points, differences, changes, creep } of series.segments) {
    const [first] = points;
    if (first && differences.length > 0)
      events.push([
        first.place,
        <>
          <span className="badge idle">new setup</span> from {link(first.commit)} on {dayOf(first)}:{" "}
          {differences.join("; ")}. No commit is blamed.
        </>,
      ]);
    for (const each of changes) {
      const point = points.find(({ commit }) => commit === each.commit);
      if (!point) continue;
      events.push([
        point.place,
        <>
          <Shift by={each.change} />{" "}
          {each.suspects > 1 ? (
            <>
              at one of the {each.suspects} commits after {link(each.previous_commit)}, up to {link(each.commit)}
            </>
          ) : (
            <>
              at {link(each.commit)}, after {link(each.previous_commit)}
            </>
          )}
          , on {dayOf(point)}
          {each.card_changed && ", though the card changed too"}: <Link href={pageOf(series, point)}>see its run</Link>
        </>,
      ]);
    }
    if (creep !== null)
      events.push([
        Infinity,
        <>
          <Shift by={creep} /> of slow creep, which no one commit shows
        </>,
      ]);
  }
  return (
    <ul className="events">
      {sortedBy(events, ([place]) => place).map(([, text], number) => (
        <li key={number}>{text}</li>
      ))}
    </ul>
  );
}

function Days({ series }: { series: Series }): JSX.Element {
  const days = sortedBy(
    series.segments.flatMap(({ points }) => points),
    ({ place }) => place,
  ).map(dayOf);
  return (
    <p className="muted">
      From {days[0]} to {days.at(-1)}
    </p>
  );
}

function Histories({
  place: { project, branch, repository },
  name,
}: {
  place: Place;
  name: BenchmarkName;
}): JSX.Element {
  const [given, setSkip] = useParameter("skip");
  const skip = Number(given) || 0;
  const path = withQuery("/history", {
    project,
    repository,
    branch,
    ...name,
    limit: String(RUNS_SHOWN),
    skip: String(skip),
  });
  return (
    <Loaded query={useApi<Reply<"/history">>(path)}>
      {({ series }) => (
        <>
          {series.length === 0 && <Empty title="That benchmark has no history on this branch." />}
          <div className="halves">
            {series.map((each) => (
              <Card
                key={each.product}
                title={each.product}
                aside={
                  <span className="muted">
                    {skip > 0 ? "Then" : "Now"} {micros(each.latest)}
                  </span>
                }
              >
                <HistoryChart series={each} />
                <Days series={each} />
                <Events series={each} repository={repository} />
              </Card>
            ))}
          </div>
          {(skip > 0 || series.some((each) => each.has_earlier)) && (
            <div className="line">
              <button
                disabled={!series.some((each) => each.has_earlier)}
                onClick={() => setSkip(String(skip + RUNS_A_PAGE))}
              >
                Earlier
              </button>
              <button
                disabled={skip <= 0}
                onClick={() => setSkip(skip > RUNS_A_PAGE ? String(skip - RUNS_A_PAGE) : "")}
              >
                Later
              </button>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}

function Branch({ place }: { place: Place }): JSX.Element {
  const [query, setQuery] = useSearchParams();
  const { project, repository, branch } = place;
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
          setQuery({
            project,
            ...(query.has("repository") && { repository }),
            branch,
            ...benchmarks.find((each) => nameOf(each) === text),
          });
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
