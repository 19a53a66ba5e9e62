import type { JSX } from "react";

import { withQuery } from "../api/client";
import { useApi, useMay } from "../api/queries";
import type { AgentStatus, Reply, Usage } from "../api/types";
import { most, sortedBy } from "../model/collections";
import { bytes, count, duration, integer, percent } from "../model/format";
import { CommandButton } from "../parts/controls";
import { Ago, Card, Paged, Table, Title } from "../parts/layout";
import { Empty, Loaded } from "../parts/Loaded";
import { Meter } from "../parts/Meter";
import { StatusBadge } from "../parts/Status";

function Demand({ archs }: { archs: Usage["archs"] }): JSX.Element {
  if (archs.length === 0) return <Empty title="No run has asked for a device in the last day." />;
  const longest = most(archs.map((load) => load.p95_wait ?? 0));
  const pressure = (load: (typeof archs)[number]): number =>
    -Math.max(load.p95_wait ?? 0, load.oldest_wait) - (load.unserved ? 1e9 : 0);
  return (
    <Table
      label="Demand by arch"
      columns={["Arch", "Devices", "Queued now", "Work queued", "Oldest", "Median wait", "95th percentile"]}
    >
      {sortedBy(archs, pressure).map((load) => (
        <tr key={load.arch}>
          <th scope="row">{load.arch}</th>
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
  );
}

function AgentState({ agent }: { agent: AgentStatus }): JSX.Element {
  const isWorking = agent.use.some((use) => use.shards > 0);
  const news = agent.pause && <small>{agent.pause}</small>;
  if (agent.on_demand && !agent.draining)
    return (
      <span>
        <StatusBadge
          status={agent.expected ? "queued" : "error"}
          label={agent.expected ? "on demand" : "cannot start"}
        />
        {news}
      </span>
    );
  if (!agent.connected && !agent.on_demand)
    return (
      <>
        <StatusBadge status="no_agent" label={agent.draining ? "offline, drained" : "offline"} />{" "}
        <span className="muted">
          <Ago time={agent.last_seen} />
        </span>
      </>
    );
  if (agent.draining) return <StatusBadge status="cancelled" label={isWorking ? "draining" : "drained"} />;
  if (news)
    return (
      <span>
        <StatusBadge status="no_agent" label="paused" />
        {news}
      </span>
    );
  return <StatusBadge status={isWorking ? "running" : "passed"} label={isWorking ? "working" : "ready"} />;
}

function Health({ use }: { use?: AgentStatus["use"][number] }): JSX.Element {
  const mayRelease = useMay("admin");
  if (use?.quarantine)
    return (
      <>
        <span className="line">
          <StatusBadge status="failed" label="quarantined" />
          {mayRelease && (
            <CommandButton
              label="Release"
              method="DELETE"
              path={`/quarantines/${use.quarantine_id}`}
              question="Give this device work again?"
            />
          )}
        </span>
        <small>{use.quarantine}</small>
      </>
    );
  if (use?.faults) return <StatusBadge status="error" label={count(use.faults, "fault")} />;
  return <span className="muted">no faults</span>;
}

function AgentRows({ agent, usage }: { agent: AgentStatus; usage?: Usage }): JSX.Element {
  const mayDrain = useMay("admin");
  const path = withQuery(`/agents/${encodeURIComponent(agent.name)}/${agent.draining ? "resume" : "drain"}`, {
    pool: agent.pool,
  });
  const rows = agent.devices.length;
  return (
    <>
      {agent.devices.map((device, index) => {
        const use = agent.use.find((each) => each.id === device.id);
        const busy =
          usage?.devices.find(
            (each) => each.pool === agent.pool && each.agent === agent.name && each.device === device.id,
          )?.busy ?? 0;
        return (
          <tr key={device.id}>
            {index === 0 && (
              <>
                <th scope="row" rowSpan={rows}>
                  {agent.name}
                  <small>{[agent.pool, agent.version, ...agent.labels].filter(Boolean).join(" · ")}</small>
                </th>
                <td rowSpan={rows}>
                  <span className="line">
                    <AgentState agent={agent} />
                    {mayDrain && <CommandButton label={agent.draining ? "Resume" : "Drain"} path={path} />}
                  </span>
                </td>
              </>
            )}
            <td>
              {device.product || device.arch}
              <small>
                {device.id} · {device.arch} · {bytes(device.memory_bytes)}
              </small>
            </td>
            <td>{device.driver || "–"}</td>
            <td>
              <Health use={use} />
            </td>
            <td>
              {integer(use?.shards ?? 0)} of {device.slots + device.lookahead}
            </td>
            <td>
              <Meter share={busy} text={percent(Math.round(100 * busy) / 100)} />
            </td>
          </tr>
        );
      })}
    </>
  );
}

export function FleetView(): JSX.Element {
  const usage = useApi<Usage>("/usage", { refresh: 10 });
  const fleet = useApi<Reply<"/agents">>("/agents", { refresh: 2 });
  return (
    <>
      <Title text="Fleet" />
      <Card
        title="Demand by arch"
        aside={
          <span className="muted">Waits are of the last 24 hours. The top row is where a card would help most.</span>
        }
      >
        <Loaded query={usage}>{({ archs }) => <Demand archs={archs} />}</Loaded>
      </Card>
      <Card title="Agents">
        <Loaded query={fleet}>
          {({ agents }) =>
            agents.length === 0 ? (
              <Empty title="No agent is enrolled.">
                <code>fleetctl agents --invite</code> prints an invitation, with which a machine can join.
              </Empty>
            ) : (
              <Paged items={agents} size={100} noun="agents">
                {(shown) => (
                  <Table
                    label="Agents"
                    columns={["Agent", "State", "Device", "Driver", "Health", "Shards", "Busy, 24 h"]}
                  >
                    {shown.map((agent) => (
                      <AgentRows key={JSON.stringify([agent.pool, agent.name])} agent={agent} usage={usage.data} />
                    ))}
                  </Table>
                )}
              </Paged>
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
