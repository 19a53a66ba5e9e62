import type { JSX } from "react";
import { Link } from "wouter";

import { withQuery } from "../../api/client";
import { useApi } from "../../api/queries";
import type { Benchmark, KernelTime, Reply, Run, TimedCell, TimedCells } from "../../api/types";
import { Distributions } from "../../charts/Distributions";
import { Interval } from "../../charts/Interval";
import { RooflineChart } from "../../charts/RooflineChart";
import { ScalingChart } from "../../charts/ScalingChart";
import { most, sortedBy } from "../../model/collections";
import { change, count, integer, micros, percent, rounded } from "../../model/format";
import { isOver, rankOf } from "../../model/status";
import { useParameter } from "../../parts/controls";
import { Card, Facts, Paged, Revealed, Table } from "../../parts/layout";
import { OuterLink } from "../../parts/links";
import { Empty, Loaded } from "../../parts/Loaded";
import { Meter } from "../../parts/Meter";
import { StatusBadge } from "../../parts/Status";

type Samples = Reply<"/runs/{id}/timings">;

interface Entry extends Benchmark {
  key: string;
  cell: TimedCell;
}

function Outcome({ of: { verdict, base_state, head } }: { of: Benchmark }): JSX.Element {
  if (base_state && base_state !== "compared")
    return <span className="badge idle">{base_state === "broken" ? "broken at the base" : base_state}</span>;
  return verdict ? (
    <StatusBadge status={verdict} />
  ) : (
    <span className={`badge ${head ? "idle" : "doubtful"}`}>{head ? "timed" : "not timed"}</span>
  );
}

const describeChange = (entry: Entry): string =>
  entry.change === null
    ? ""
    : change(entry.change) + (entry.interval ? ` (${entry.interval.map(change).join(" to ")})` : "");

function Listing({ run, entries, chosen }: { run: number; entries: Entry[]; chosen: Entry }): JSX.Element {
  const reach =
    1.1 * most(entries.flatMap((entry) => [2 * entry.min_effect, Math.min(Math.abs(entry.change ?? 0) * 1.2, 1)]));
  return (
    <Paged items={entries} size={8} noun="benchmarks">
      {(shown) => (
        <Table
          label="Benchmarks"
          columns={["Benchmark", "Arch", "Verdict", "Base", "Head", "Change, with its 95% interval"]}
        >
          {shown.map((entry) => (
            <tr key={entry.key} className={entry === chosen ? "chosen" : undefined}>
              <th scope="row">
                <Link href={`/runs/${run}/performance/${entry.key}`} aria-current={entry === chosen}>
                  {entry.cell.op} {entry.cell.dtype} {entry.name}
                </Link>
              </th>
              <td>{entry.cell.arch}</td>
              <td>
                <Outcome of={entry} />
              </td>
              <td>{entry.base ? micros(entry.base.median) : "–"}</td>
              <td>{entry.head ? micros(entry.head.median) : "–"}</td>
              <td>
                <span className="line">
                  <Interval of={entry} reach={reach} />
                  {describeChange(entry)}
                </span>
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Paged>
  );
}

function Timings({ run, entry }: { run: number; entry: Entry }): JSX.Element {
  const path = (side: string): string => `/runs/${run}/timings?side=${side}&cell=${entry.cell.id}`;
  const [base, head] = [useApi<Samples>(path("base")), useApi<Samples>(path("head"))];
  const pick = (all: Samples): number[][] =>
    all.benchmarks.find((each) => each.benchmark === entry.name)?.processes ?? [];
  return (
    <Loaded query={head}>
      {(after) => <Loaded query={base}>{(before) => <Distributions base={pick(before)} head={pick(after)} />}</Loaded>}
    </Loaded>
  );
}

function Arches({ entries }: { entries: Entry[] }): JSX.Element {
  const slowest = most(entries.map((entry) => entry.head?.median ?? 0));
  return (
    <Table label="Arches side by side" columns={["Card", "Median time", "Of its roof", "Verdict"]}>
      {sortedBy(entries, (entry) => entry.head?.median ?? Infinity).map((entry) => (
        <tr key={entry.key}>
          <th scope="row">
            {entry.cell.product}
            <small>{entry.cell.arch}</small>
          </th>
          <td>{entry.head && <Meter share={entry.head.median / slowest} text={micros(entry.head.median)} />}</td>
          <td>{entry.roofline?.efficiency ? percent(entry.roofline.efficiency) : "–"}</td>
          <td>
            <Outcome of={entry} />
          </td>
        </tr>
      ))}
    </Table>
  );
}

function Kernels({ entry }: { entry: Entry }): JSX.Element {
  const time = (side: KernelTime | null): string =>
    side ? micros(side.microseconds) + (side.launches > 1 ? ` in ${integer(side.launches)} launches` : "") : "–";
  return (
    <Table
      label="Kernels"
      columns={["Kernel", ...(entry.base ? ["Base"] : []), "This run", ...(entry.base ? ["What changed"] : [])]}
    >
      {entry.kernels?.map(({ base, head, change }) => (
        <tr key={(head ?? base)?.name}>
          <th scope="row" className="sentence">
            <code>{(head ?? base)?.name}</code>
          </th>
          {entry.base && <td>{time(base)}</td>}
          <td>{time(head)}</td>
          {entry.base && <td className="sentence">{change}</td>}
        </tr>
      ))}
    </Table>
  );
}

function Chosen({ run, entry, entries }: { run: Run; entry: Entry; entries: Entry[] }): JSX.Element {
  const { op, dtype, product } = entry.cell;
  const history = withQuery("/history", {
    project: run.project,
    repository: run.source.repository,
    branch: run.source.branch,
    op,
    dtype,
    benchmark: entry.name,
  });
  return (
    <>
      <Card
        title={`${op} ${dtype} ${entry.name} on ${product}`}
        aside={<OuterLink href={history}>History of this benchmark</OuterLink>}
      >
        <div className="halves">
          <Facts
            of={{
              Verdict: <Outcome of={entry} />,
              Why: entry.reason,
              Change: describeChange(entry),
              "Least that counts": percent(entry.min_effect),
              Base: entry.base && `${micros(entry.base.median)}, from ${count(entry.base.samples, "sample")}`,
              Head: entry.head && `${micros(entry.head.median)}, from ${count(entry.head.samples, "sample")}`,
              "Over the reference": entry.speedup && `${rounded(entry.speedup)}× as fast`,
              Notes: entry.notes.join("; "),
            }}
          />
          {entry.head && <Timings run={run.id} entry={entry} />}
        </div>
      </Card>
      {Boolean(entry.kernels?.length) && (
        <Card title="Kernels">
          <Kernels entry={entry} />
        </Card>
      )}
      <div className="halves">
        <Card title="Arches side by side">
          <Arches
            entries={entries.filter(({ cell, name }) => cell.op === op && cell.dtype === dtype && name === entry.name)}
          />
        </Card>
        {entry.scaling && (
          <Card title="Bottleneck">
            <ScalingChart of={entry.scaling} among={entry.cell.benchmarks.flatMap((each) => each.scaling ?? [])} />
          </Card>
        )}
        <Card title="Roofline">
          {entry.roofline ? (
            <RooflineChart of={entry.roofline} />
          ) : (
            <Empty title="There is no roofline.">
              Give the benchmark its <code>flops</code> and <code>bytes</code>.
            </Empty>
          )}
        </Card>
      </div>
    </>
  );
}

/** `chosen` is a cell's id, with the index of one of its benchmarks, or with its name in the query. */
export function Performance({ run, chosen }: { run: Run; chosen?: string }): JSX.Element {
  const [named] = useParameter("benchmark");
  const query = useApi<TimedCells>(`/runs/${run.id}/benchmarks`, {
    version: run.status,
    refresh: () => !isOver(run.status) && 3,
  });
  return (
    <Loaded query={query}>
      {({ cells }) => {
        const all = cells.flatMap((cell) =>
          cell.benchmarks.map((each, index) => ({ ...each, cell, key: `${cell.id}-${index}` })),
        );
        const entries = sortedBy(all, (entry) => rankOf(entry.verdict ?? "same"));
        const entry =
          entries.find(
            ({ key, cell, name }) => chosen === key || (chosen === String(cell.id) && (!named || named === name)),
          ) ?? entries[0];
        if (!entry)
          return (
            <Empty title="This run has timed nothing.">
              An op is timed once it passes, if it has a <code>benchmark</code>.
            </Empty>
          );
        return (
          <>
            <Card title="Benchmarks">
              <Listing run={run.id} entries={entries} chosen={entry} />
            </Card>
            <Revealed choice={chosen && entry.key}>
              <Chosen run={run} entry={entry} entries={entries} />
            </Revealed>
          </>
        );
      }}
    </Loaded>
  );
}
