export const AXIS = { stroke: "var(--line)", tick: { fill: "var(--muted)", fontSize: 12 }, tickLine: false };
export const GRID = { stroke: "var(--faint-line)" };
export const MARGIN = { top: 16, right: 24, bottom: 0, left: 0 };
export const TOOLTIP = {
  isAnimationActive: false,
  contentStyle: { background: "var(--surface)", border: "1px solid var(--line)", borderRadius: 6 },
};

/** The powers of ten from the last below `low` to the first above `high`. */
export function decades(low: number, high: number): number[] {
  const first = Math.floor(Math.log10(low));
  return Array.from({ length: Math.ceil(Math.log10(high)) - first + 1 }, (_, step) => 10 ** (first + step));
}
