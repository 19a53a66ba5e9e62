import type { JSX } from "react";
import { CartesianGrid, Line, LineChart, ReferenceDot, XAxis, YAxis } from "recharts";

import type { Roofline } from "../api/types";
import { bytes, flops, percent, rounded } from "../model/format";
import { labelOf } from "../model/status";
import { AXIS, decades, GRID, MARGIN } from "./style";

export function RooflineChart({ of }: { of: Roofline }): JSX.Element {
  const { intensity, flops_per_second: rate, peak_flops_per_second: peak, peak_bytes_per_second: bandwidth } = of;
  const reached = `${flops(rate)} and ${bytes(of.bytes_per_second)}/s, at ${rounded(intensity)} FLOP a byte`;
  if (!peak || !bandwidth || intensity <= 0 || rate <= 0)
    return <p>{reached}. There is no roof to hold that against.</p>;
  const ridge = peak / bandwidth;
  const across = decades(Math.min(intensity, ridge) / 2, Math.max(intensity, ridge) * 2);
  const [left = 0, right = 0] = [across[0], across.at(-1)];
  const up = decades(Math.min(rate, left * bandwidth), Math.max(rate, peak) * 1.1);
  const roof = [left, ridge, right].map((x) => ({ x, y: Math.min(peak, x * bandwidth) }));
  return (
    <figure>
      <LineChart
        responsive
        height={230}
        data={roof}
        margin={MARGIN}
        title="Roofline"
        accessibilityLayer={false}
        role="img"
      >
        <CartesianGrid {...GRID} />
        <XAxis
          {...AXIS}
          dataKey="x"
          type="number"
          scale="log"
          domain={[left, right]}
          ticks={across}
          tickFormatter={rounded}
        />
        <YAxis
          {...AXIS}
          scale="log"
          domain={[up[0] ?? 1, up.at(-1) ?? 1]}
          ticks={up}
          tickFormatter={(value: number) => flops(value).replace(" ", "\u00a0")}
          width={96}
        />
        <Line dataKey="y" stroke="var(--muted)" strokeWidth={2} dot={false} isAnimationActive={false} />
        <ReferenceDot x={intensity} y={rate} r={6} fill="var(--active)" stroke="var(--surface)" />
      </LineChart>
      <figcaption>
        {reached}: {labelOf(of.bound ?? "")}, at {percent(of.efficiency ?? 0)} of the card's measured roof.
      </figcaption>
    </figure>
  );
}
