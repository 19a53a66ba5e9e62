import type { JSX } from "react";

import type { GpuSeconds } from "../api/types";
import { duration } from "../model/format";

const PARTS: [keyof GpuSeconds, string][] = [
  ["start_up", "start-up"],
  ["compiling", "compiling"],
  ["waiting", "waiting"],
  ["kernels", "kernels"],
];

export function totalOf(seconds: GpuSeconds): number {
  return PARTS.reduce((sum, [key]) => sum + (seconds[key] ?? 0), 0);
}

export function GpuTime({ seconds }: { seconds: GpuSeconds }): JSX.Element {
  const parts = PARTS.map(([key, name]) => `${name} ${duration(seconds[key] ?? 0)}`);
  return (
    <>
      {duration(totalOf(seconds))} <span className="muted">({parts.join(", ")})</span>
    </>
  );
}
