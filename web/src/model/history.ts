import type { History, Segment } from "../api/types";

export type Series = History["series"][number];
export type Point = Segment["points"][number];

/** The page of this very benchmark in the run that timed a point. */
export const pageOf = (series: Series, point: Point): string =>
  `/runs/${point.run}/performance/${point.cell}?${new URLSearchParams({ benchmark: series.benchmark })}`;

export const dayOf = (point: Point): string =>
  new Date(1000 * point.committed_at).toLocaleDateString("sv", { timeZone: "UTC" });
