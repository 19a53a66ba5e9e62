import type { JSX } from "react";

import { withQuery } from "../../api/client";
import { useApi, useMay } from "../../api/queries";
import type { AgentStatus, Reply, Usage } from "../../api/types";
import { bytes, count, integer, percent } from "../../model/format";
import { CommandButton } from "../../parts/controls";
import { Ago, Card, Paged, Table, Title } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/Loaded";
import { Meter } from "../../parts/Meter";
import { StatusBadge } from "../../parts/Status";
import { Demand } from "./Demand";
import { AbsentCards, Release } from "./Quarantined";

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
  if (agent.use.length > 0 && agent.use.every((use) => use.quarantine))
    return <StatusBadge status="failed" label="no usable device" />;
  if (news)
    return (
      <span>
        <StatusBadge status="no_agent" label="paused" />
        {news}
      </span>
    );
  return <StatusBadge status={isWorking ? "running" : "passed"} label={isWorking ? "working" : "ready"} />;
}

function Health({ agent, use }: { agent: string; use?: AgentStatus["use"][number] }): JSX.Element {
  if (use?.quarantine)
    return (
      <>
        <span className="line">
          <StatusBadge status="failed" label="quarantined" />
          {use.quarantine_id && <Release quarantine={use.quarantine_id} card={`${use.id} of ${agent}`} />}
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
            <td data-label="Driver">{device.driver || "–"}</td>
            <td>
              <Health agent={agent.name} use={use} />
            </td>
            <td data-label="Shards">
              {integer(use?.shards ?? 0)} of {device.slots + device.lookahead}
            </td>
            <td data-label="Busy">
              <Meter share={busy} text={percent(Math.round(100 * busy) / 100)} />
            </td>
          </tr>
        );
      })}
    </>
  );
}

export function FleetView(): JSX.Element {
  const usage = useApi<Usage>("/usage", { refresh: 5 });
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
        <Loaded query={usage}>{(loaded) => <Demand usage={loaded} />}</Loaded>
      </Card>
      {fleet.data && <AbsentCards agents={fleet.data.agents} />}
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
                  <div className="agents">
                    <Table
                      label="Agents"
                      columns={["Agent", "State", "Device", "Driver", "Health", "Shards", "Busy, 24 h"]}
                    >
                      {shown.map((agent) => (
                        <AgentRows key={JSON.stringify([agent.pool, agent.name])} agent={agent} usage={usage.data} />
                      ))}
                    </Table>
                  </div>
                )}
              </Paged>
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
