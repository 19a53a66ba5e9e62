import type { JSX } from "react";
import { CartesianGrid, Line, LineChart, ReferenceArea, ReferenceLine, Tooltip, XAxis, YAxis } from "recharts";
import { Link } from "wouter";

import { change, micros, shortCommit } from "../model/format";
import { dayOf, pageOf, type Point, type Series } from "../model/history";
import { AXIS, GRID, MARGIN, TOOLTIP } from "./style";

/** A link of its own, so that a tap or Enter opens this point and no other. */
function Dot({ series, point, cx, cy }: { series: Series; point: Point; cx?: number; cy?: number }): JSX.Element {
  return (
    <Link href={pageOf(series, point)} aria-label={`${shortCommit(point.commit)}: ${micros(point.median)}`}>
      <circle cx={cx} cy={cy} r={2} fill="var(--active)" stroke="transparent" strokeWidth={8} />
    </Link>
  );
}

/** Commits are in the order of time. Each segment has a line of its own, since nothing is compared across setups. */
export function HistoryChart({ series }: { series: Series }): JSX.Element {
  const commits: { place: number; any: Point; points: Record<number, Point> }[] = [];
  series.segments.forEach(({ points }, number) =>
    points.forEach(
      (point) => ((commits[point.place] ??= { place: point.place, any: point, points: {} }).points[number] = point),
    ),
  );
  const placeOf = (commit: string): number => commits.findIndex(({ any }) => any.commit === commit);
  const labelAt = (place: unknown, label: (point: Point) => string): string => {
    const found = commits[Number(place)];
    return found ? label(found.any) : "";
  };
  const times = series.segments.flatMap(({ points }) => points.map((point) => point.median));
  // So that noise looks as flat as it is, and the ticks differ.
  const room = Math.max(0, 0.1 * Math.min(...times) - (Math.max(...times) - Math.min(...times))) / 2;
  return (
    <LineChart
      responsive
      height={220}
      data={commits}
      margin={{ ...MARGIN, top: 24 }}
      title={`Median time by commit on ${series.product}`}
      accessibilityLayer={false}
    >
      <CartesianGrid {...GRID} vertical={false} />
      <XAxis
        {...AXIS}
        dataKey="place"
        tickFormatter={(place) => labelAt(place, ({ commit }) => shortCommit(commit))}
        minTickGap={24}
      />
      <YAxis
        {...AXIS}
        domain={[Math.min(...times) - room, Math.max(...times) + room]}
        tickFormatter={micros}
        width={64}
      />
      <Tooltip
        {...TOOLTIP}
        labelFormatter={(place) => labelAt(place, (point) => `${shortCommit(point.commit)}, ${dayOf(point)}`)}
        formatter={(time) => micros(Number(time))}
      />
      {series.segments.flatMap(({ changes, points }, number) => [
        <Line
          key={number}
          name="median"
          dataKey={(commit: (typeof commits)[number]) => commit.points[number]?.median}
          connectNulls
          stroke="var(--active)"
          strokeWidth={1.5}
          dot={({ index, cx, cy }) => {
            const point = commits[index]?.points[number];
            return point && <Dot key={index} series={series} point={point} cx={cx} cy={cy} />;
          }}
          activeDot={false}
          isAnimationActive={false}
        />,
        number > 0 && (
          <ReferenceLine
            key={`start ${number}`}
            x={points[0]?.place}
            stroke="var(--muted)"
            strokeDasharray="4 3"
            label={{ value: "new setup", position: "top", fill: "var(--muted)", fontSize: 12 }}
          />
        ),
        ...changes.map((each) => {
          const colour = each.change > 0 ? "var(--bad)" : "var(--good)";
          const label = { value: change(each.change), position: "top", fill: colour, fontSize: 12 } as const;
          const [key, last] = [`${number} ${each.commit}`, placeOf(each.commit)];
          return each.suspects > 1 ? (
            <ReferenceArea
              key={key}
              x1={last - each.suspects + 1}
              x2={last}
              fill={colour}
              fillOpacity={0.12}
              label={label}
            />
          ) : (
            <ReferenceLine key={key} x={last} stroke={colour} label={label} />
          );
        }),
      ])}
    </LineChart>
  );
}
