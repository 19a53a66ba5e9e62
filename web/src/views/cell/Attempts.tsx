import { useEffect, useRef, type JSX } from "react";

import { useLog } from "../../api/queries";
import type { CellDetails, Log } from "../../api/types";
import { duration, withoutColours } from "../../model/format";
import { labelOf } from "../../model/status";
import { Card } from "../../parts/layout";
import { Loaded } from "../../parts/Loaded";

type Attempt = CellDetails["attempts"][number];

/** It follows new output, unless the reader has scrolled away from the end. */
function Output({ log, label }: { log: Log; label: string }): JSX.Element {
  const frame = useRef<HTMLPreElement>(null);
  const follows = useRef(true);
  useEffect(() => {
    if (follows.current) frame.current?.scrollTo(0, frame.current.scrollHeight);
  }, [log.text]);
  if (!log.text) return <p className="muted">{log.open ? "It has printed nothing yet." : "It printed nothing."}</p>;
  return (
    <pre
      ref={frame}
      className="log"
      role="log"
      aria-label={label}
      tabIndex={0}
      onScroll={({ currentTarget: box }) => {
        follows.current = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
      }}
    >
      {withoutColours(log.text)}
    </pre>
  );
}

function describe({ outcome, detail }: Attempt): string {
  if (outcome === "open") return "running";
  return outcome === "reported" ? labelOf(detail) : `${labelOf(outcome)}: ${detail}`;
}

function AttemptRow({ run, attempt, number }: { run: number; attempt: Attempt; number: number }): JSX.Element {
  return (
    <li>
      <p className="line">
        <strong>Attempt {number}</strong>
        {attempt.part > 0 && <span>part {attempt.part}</span>}
        <span>{describe(attempt)}</span>
        <span className="muted">
          on {attempt.agent}, {attempt.device}, for {duration(attempt.seconds)}
        </span>
      </p>
      <Loaded query={useLog(run, attempt.id)}>
        {(log) => <Output log={log} label={`Log of attempt ${number}`} />}
      </Loaded>
    </li>
  );
}

export function Attempts({ run, attempts }: { run: number; attempts: Attempt[] }): JSX.Element {
  return (
    <Card title="Attempts and logs">
      <ul className="rows">
        {attempts.map((attempt, index) => (
          <AttemptRow key={attempt.id} run={run} attempt={attempt} number={index + 1} />
        ))}
      </ul>
    </Card>
  );
}
