import type { JSX } from "react";

import type { Benchmark } from "../api/types";
import { toneOf } from "../model/status";

const HALF_WIDTH = 70;

/** A change and its interval, over the band of changes too small to count. The edges lie at ±reach. */
export function Interval({ of, reach }: { of: Benchmark; reach: number }): JSX.Element | null {
  if (of.change === null) return null;
  const x = (share: number): number => (HALF_WIDTH - 4) * Math.max(-1, Math.min(share / reach, 1));
  const [low, high] = of.interval ?? [of.change, of.change];
  return (
    <svg
      className={`interval ${toneOf(of.verdict ?? "same")}`}
      viewBox={`${-HALF_WIDTH} -10 ${2 * HALF_WIDTH} 20`}
      aria-hidden
    >
      <rect x={x(-of.min_effect)} y={-10} width={2 * x(of.min_effect)} height={20} fill="var(--idle-wash)" />
      <path d="M0-10v20" stroke="var(--line)" />
      <path d={`M${x(low)} 0H${x(high)}M${x(low)}-4v8M${x(high)}-4v8`} stroke="currentColor" strokeWidth={1.5} />
      <circle cx={x(of.change)} r={3} fill="currentColor" />
    </svg>
  );
}
