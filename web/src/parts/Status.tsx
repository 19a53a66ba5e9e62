import type { JSX } from "react";

import { sortedBy } from "../model/collections";
import { integer } from "../model/format";
import { labelOf, rankOf, toneOf, type Status } from "../model/status";

const RING = "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 1 0 0-11";
const QUESTION = "M5.5 5.5a2.5 2.5 0 1 1 2.5 2.5v1.5M8 12.5v.1";
const WARNING = "M8 3v6M8 12.5v.1";

/** Each has a shape of its own, so that none is told by its colour alone. */
const SHAPES: Record<Status, string> = {
  passed: "M3.5 8.5l3 3l6-7",
  xfailed: "M2.5 9l3 3l5-6M10.5 10.5l3 3m0-3l-3 3",
  failed: "M4 4l8 8m0-8l-8 8",
  timed_out: `${RING}M8 5v3l2 1.5`,
  error: WARNING,
  incomplete: WARNING,
  no_agent: "M3 4h10v6H3zM6 13h4",
  not_tested: QUESTION,
  not_run: QUESTION,
  flaky: "M2 10l3-5l3 6l3-6l3 5",
  quarantined: "M2.5 2.5h11v11h-11zM6 6l4 4m0-4l-4 4",
  skipped: "M4 4l5 4l-5 4M12 4v8",
  cancelled: `${RING}M4.2 4.2l7.6 7.6`,
  running: "M8 2.5a5.5 5.5 0 1 1-5.5 5.5",
  queued: "M3.5 8h.1M8 8h.1M12.5 8h.1",
  unsupported: "M5 8h6",
  slower: "M8 13V3M4 7l4-4l4 4",
  faster: "M8 3v10M4 9l4 4l4-4",
  same: "M4 6h8M4 10h8",
  inconclusive: "M3 9q2.5-4 5-1t5-1",
};

export function StatusIcon({ status }: { status: Status }): JSX.Element {
  return (
    <svg className={status === "running" ? "icon spinning" : "icon"} viewBox="0 0 16 16" aria-hidden>
      <path d={SHAPES[status]} />
    </svg>
  );
}

export function StatusBadge({ status, label }: { status: Status; label?: string }): JSX.Element {
  return (
    <span className={`badge ${toneOf(status)}`}>
      <StatusIcon status={status} />
      {label ?? labelOf(status)}
    </span>
  );
}

export function TallyLine({ tally }: { tally: Partial<Record<Status, number>> }): JSX.Element {
  const entries = sortedBy(Object.entries(tally) as [Status, number][], ([status]) => rankOf(status));
  return (
    <ul className="tally">
      {entries.map(([status, cells]) => (
        <li key={status} className={toneOf(status)}>
          <StatusIcon status={status} />
          {integer(cells)} {labelOf(status)}
        </li>
      ))}
    </ul>
  );
}
