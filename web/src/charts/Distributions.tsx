import type { JSX } from "react";
import { Area, AreaChart, CartesianGrid, Legend, XAxis, YAxis } from "recharts";

import { least, most } from "../model/collections";
import { micros, percent } from "../model/format";
import { AXIS, GRID, MARGIN } from "./style";

const BINS = 48;
/** Of each side's slowest samples, so that one stall does not flatten the rest. */
const LEFT_OUT = 0.02;

function histogram(base: number[], head: number[]): { time: number; base: number; head: number }[] {
  const kept = [base, head].flatMap((side) =>
    [...side].sort((a, b) => a - b).slice(0, Math.ceil(side.length * (1 - LEFT_OUT))),
  );
  const step = (most(kept) - least(kept)) / (BINS - 5) || most(kept) / 100;
  const start = least(kept) - 2 * step;
  const share = (side: number[], bin: number): number =>
    side.filter((time) => Math.round((time - start) / step) === bin).length / (side.length || 1);
  return Array.from({ length: BINS }, (_, bin) => ({
    time: start + bin * step,
    base: share(base, bin),
    head: share(head, bin),
  }));
}

export function Distributions({ base, head }: { base: number[][]; head: number[][] }): JSX.Element | null {
  if (head.length === 0) return null;
  const area = {
    type: "step",
    fillOpacity: 0.2,
    strokeWidth: 1.5,
    isAnimationActive: false,
    legendType: "plainline",
  } as const;
  return (
    <figure>
      <AreaChart
        responsive
        height={230}
        data={histogram(base.flat(), head.flat())}
        margin={MARGIN}
        title="Distributions of the samples"
        accessibilityLayer={false}
        role="img"
      >
        <CartesianGrid {...GRID} vertical={false} />
        <XAxis {...AXIS} dataKey="time" type="number" domain={["dataMin", "dataMax"]} tickFormatter={micros} />
        <YAxis {...AXIS} tickFormatter={percent} width={48} />
        <Legend />
        {base.length > 0 && (
          <Area {...area} dataKey="base" stroke="var(--muted)" fill="var(--muted)" strokeDasharray="4 2" />
        )}
        <Area {...area} dataKey="head" stroke="var(--active)" fill="var(--active)" />
      </AreaChart>
      <figcaption>
        Share of samples by time, from {head.length} {head.length === 1 ? "process" : "processes"} a side, without the
        slowest {percent(LEFT_OUT)}.
      </figcaption>
    </figure>
  );
}
