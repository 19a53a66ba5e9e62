import type { JSX } from "react";

import { useApi } from "../../api/queries";
import type { CellStatus, Run, Shards } from "../../api/types";
import { groupBy, most } from "../../model/collections";
import { count, duration } from "../../model/format";
import { isOver, toneOf } from "../../model/status";
import { Card, Paged } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/Loaded";
import { StatusBadge, StatusIcon } from "../../parts/Status";

type Shard = Shards["shards"][number];

const LEGEND = {
  passed: "done",
  failed: "with a failure",
  error: "with a machine's fault",
  not_tested: "with a cell that got no answer",
  running: "running",
} as const;

function stateOf(shard: Shard): keyof typeof LEGEND {
  if (shard.failed > 0) return "failed";
  if (shard.lost > 0) return "error";
  if (shard.unanswered > 0) return "not_tested";
  return shard.open ? "running" : "passed";
}

/** A device can hold several shards at once, and each goes into the first lane that is free. */
function lanesOf(shards: Shard[]): Shard[][] {
  const lanes: Shard[][] = [];
  for (const shard of shards) {
    if (!lanes.find((lane) => (lane.at(-1)?.end ?? 0) <= shard.start)?.push(shard)) lanes.push([shard]);
  }
  return lanes;
}

function Bar({ shard, span }: { shard: Shard; span: number }): JSX.Element {
  const state = stateOf(shard);
  const label = `${count(shard.cells, "cell")}, ${LEGEND[state]}; from ${duration(shard.start)} to ${duration(shard.end)}`;
  const place = { left: `${(100 * shard.start) / span}%`, width: `${(100 * (shard.end - shard.start)) / span}%` };
  return (
    <span className={`bar ${toneOf(state)}`} style={place} role="img" aria-label={label} title={label}>
      <StatusIcon status={state} />
    </span>
  );
}

function Devices({ shards }: { shards: Shard[] }): JSX.Element {
  const span = most(shards.map((shard) => shard.end)) || 1;
  return (
    <Paged items={[...groupBy(shards, (shard) => `${shard.agent} ${shard.device}`)]} size={40} noun="devices">
      {(shown) => (
        <div className="timeline">
          <span className="muted">Since submission</span>
          <div className="scale muted">
            {[0, 0.25, 0.5, 0.75, 1].map((share) => (
              <span key={share}>{duration(share * span)}</span>
            ))}
          </div>
          {shown.flatMap(([name, own]) => [
            <div key={`name ${name}`}>
              <strong>{name}</strong>
              <small>{own[0].product}</small>
            </div>,
            <div key={`lanes ${name}`} className="lanes">
              {lanesOf(own).map((lane, index) => (
                <div key={index} className="lane">
                  {lane.map((shard) => (
                    <Bar key={shard.id} shard={shard} span={span} />
                  ))}
                </div>
              ))}
            </div>,
          ])}
        </div>
      )}
    </Paged>
  );
}

export function Timeline({ run }: { run: Run }): JSX.Element {
  const query = useApi<Shards>(`/runs/${run.id}/shards`, {
    version: run.status,
    refresh: () => !isOver(run.status) && 1,
  });
  const legend = Object.entries(LEGEND).map(([status, label]) => (
    <StatusBadge key={status} status={status as CellStatus} label={label} />
  ));
  return (
    <Card title="Shards on devices" aside={<span className="line">{legend}</span>}>
      <Loaded query={query}>
        {({ shards }) =>
          shards.length > 0 ? <Devices shards={shards} /> : <Empty title="No device has taken any of this run." />
        }
      </Loaded>
    </Card>
  );
}
