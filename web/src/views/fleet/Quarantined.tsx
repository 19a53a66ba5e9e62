import type { JSX } from "react";

import { useApi, useMay } from "../../api/queries";
import type { AgentStatus, Reply } from "../../api/types";
import { CommandButton } from "../../parts/controls";
import { Ago, Card } from "../../parts/layout";

export function Release({ quarantine, card }: { quarantine: number; card: string }): JSX.Element | null {
  if (!useMay("admin")) return null;
  return (
    <CommandButton
      label="Release"
      method="DELETE"
      path={`/quarantines/${quarantine}`}
      question={`Give ${card} work again?`}
    />
  );
}

/** A quarantine outlasts its agent, so that the card is given no work when it comes back under another name. */
export function AbsentCards({ agents }: { agents: AgentStatus[] }): JSX.Element | null {
  const shown = new Set(agents.flatMap((agent) => agent.use.map((use) => use.quarantine_id)));
  const quarantines = useApi<Reply<"/quarantines">>("/quarantines", { refresh: 5 }).data?.quarantines ?? [];
  const absent = quarantines.filter(({ id }) => !shown.has(id));
  if (absent.length === 0) return null;
  return (
    <Card title="Quarantined cards that no agent has now">
      <ul className="rows">
        {absent.map(({ id, pool, card, evidence, since }) => (
          <li key={id}>
            <div className="line">
              <strong>
                {card.agent} {card.device}
              </strong>
              <span className="muted grow">
                {[card.product, card.host, card.uuid, pool].filter(Boolean).join(" · ")}, <Ago time={since} />
              </span>
              <Release quarantine={id} card={`${card.device} of ${card.agent}`} />
            </div>
            <p className="sentence">{evidence}</p>
          </li>
        ))}
      </ul>
    </Card>
  );
}
