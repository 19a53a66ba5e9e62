import type { JSX } from "react";
import { CartesianGrid, Line, LineChart, ReferenceDot, ReferenceLine, XAxis, YAxis } from "recharts";

import type { Scaling } from "../api/types";
import { sortedBy } from "../model/collections";
import { bytes } from "../model/format";
import { AXIS, decades, GRID, MARGIN } from "./style";

const MEANINGS = {
  launch_bound: "Launch-bound: most of its time would be spent at any size.",
  memory_bound: "Memory-bound: it moves its data nearly as fast as a plain copy.",
  compute_bound: "Compute-bound: its time grows with its size, and a plain copy is far faster.",
};

const perSecond = (value: number): string => `${bytes(value)}/s`.replace(" ", "\u00a0");

/** The throughput of each size of one op, with the chosen one marked. */
export function ScalingChart({ of, among }: { of: Scaling; among: Scaling[] }): JSX.Element {
  const peak = of.peak_bytes_per_second;
  const sizes = among.map((each) => each.bytes);
  const rates = among.map((each) => each.bytes_per_second);
  const across = decades(Math.min(...sizes) / 1.1, Math.max(...sizes) * 1.1);
  const up = decades(Math.min(...rates), Math.max(...rates, peak ?? 0) * 1.1);
  return (
    <figure>
      <LineChart
        responsive
        height={230}
        data={sortedBy(among, (each) => each.bytes)}
        margin={MARGIN}
        title="Throughput by size"
        accessibilityLayer={false}
        role="img"
      >
        <CartesianGrid {...GRID} />
        <XAxis
          {...AXIS}
          dataKey="bytes"
          type="number"
          scale="log"
          domain={[across[0] ?? 1, across.at(-1) ?? 1]}
          ticks={across}
          tickFormatter={bytes}
        />
        <YAxis
          {...AXIS}
          scale="log"
          domain={[up[0] ?? 1, up.at(-1) ?? 1]}
          ticks={up}
          tickFormatter={perSecond}
          width={80}
        />
        {peak && (
          <ReferenceLine
            y={peak}
            stroke="var(--muted)"
            strokeDasharray="4 3"
            label={{ value: "a plain copy", position: "insideTopLeft", fill: "var(--muted)", fontSize: 12 }}
          />
        )}
        <Line dataKey="bytes_per_second" stroke="var(--active)" dot={{ r: 2 }} isAnimationActive={false} />
        <ReferenceDot x={of.bytes} y={of.bytes_per_second} r={6} fill="var(--active)" stroke="var(--surface)" />
      </LineChart>
      <figcaption>
        {bytes(of.bytes)} of inputs and outputs, at {perSecond(of.bytes_per_second)}.{" "}
        {of.bound ? MEANINGS[of.bound] : "These sizes do not tell what holds it back."}
      </figcaption>
    </figure>
  );
}
