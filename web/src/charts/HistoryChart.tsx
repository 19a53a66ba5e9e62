import type { JSX } from "react";
import { CartesianGrid, Line, LineChart, ReferenceLine, Tooltip, XAxis, YAxis } from "recharts";
import { useLocation } from "wouter";

import type { History } from "../api/types";
import { change, micros, shortCommit } from "../model/format";
import { AXIS, GRID, MARGIN, TOOLTIP } from "./style";

/** Each segment has a line of its own, since nothing is compared across them. A click opens that commit's run. */
export function HistoryChart({ series }: { series: History["series"][number] }): JSX.Element {
  const [, navigate] = useLocation();
  const points = series.segments
    .flatMap((segment, number) => segment.points.map((point) => ({ ...point, number })))
    .map((point, place) => ({ ...point, place, [`segment${point.number}`]: point.median }));
  const placeOf = (number: number, commit?: string): number =>
    points.findIndex((point) => point.number === number && (!commit || point.commit === commit));
  const commitAt = (place: unknown): string => shortCommit(points[Number(place)]?.commit ?? "");
  const open = (place: unknown): void => {
    const point = place === null ? undefined : points[Number(place)];
    if (point) navigate(`/runs/${point.run}/performance`);
  };
  return (
    <LineChart
      responsive
      height={220}
      data={points}
      margin={{ ...MARGIN, top: 24 }}
      title={`Median time by commit on ${series.product}`}
      onClick={(state) => open(state.activeTooltipIndex)}
    >
      <CartesianGrid {...GRID} vertical={false} />
      <XAxis {...AXIS} dataKey="place" tickFormatter={commitAt} minTickGap={24} />
      <YAxis {...AXIS} domain={["auto", "auto"]} tickFormatter={micros} width={64} />
      <Tooltip {...TOOLTIP} labelFormatter={commitAt} formatter={(time) => micros(Number(time))} />
      {series.segments.flatMap(({ changes }, number) => [
        <Line
          key={number}
          name="median"
          dataKey={`segment${number}`}
          stroke="var(--active)"
          strokeWidth={1.5}
          dot={{ r: 2, fill: "var(--active)" }}
          isAnimationActive={false}
        />,
        number > 0 && (
          <ReferenceLine
            key={`start ${number}`}
            x={placeOf(number)}
            stroke="var(--muted)"
            strokeDasharray="4 3"
            label={{ value: "new setup", position: "top", fill: "var(--muted)", fontSize: 12 }}
          />
        ),
        ...changes.map((each) => {
          const colour = each.change > 0 ? "var(--bad)" : "var(--good)";
          return (
            <ReferenceLine
              key={`${number} ${each.commit}`}
              x={placeOf(number, each.commit)}
              stroke={colour}
              label={{ value: change(each.change), position: "top", fill: colour, fontSize: 12 }}
            />
          );
        }),
      ])}
    </LineChart>
  );
}
