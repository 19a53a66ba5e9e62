import { memo, useMemo, type JSX } from "react";

import type { Matrix, MatrixCell } from "../../api/types";
import { groupBy } from "../../model/collections";
import { list } from "../../model/format";
import { rowsOf } from "../../model/matrix";
import { Search, useParameter } from "../../parts/controls";
import { Paged } from "../../parts/layout";
import { Empty } from "../../parts/Loaded";
import { StatusGrid, Tile } from "../../parts/StatusGrid";

const TILES_AT_FIRST = 1200;

const placeOf = (cell: MatrixCell): string => `${cell.dtype} on ${cell.arch}`;

/** One cell for each column, grouped by arch. */
function columnsOf(cells: MatrixCell[]): [MatrixCell, ...MatrixCell[]][] {
  const examples = [...groupBy(cells, placeOf).values()].map(([first]) => first);
  return [...groupBy(examples, (cell) => cell.arch).values()];
}

const shortDtype = (dtype: string): string =>
  dtype
    .replace("float8_", "")
    .replace("float", "f")
    .replace(/^(u?)int/, (_, u: string) => u || "i");

function Row({
  run,
  cells,
  columns,
  needs,
}: {
  run: number;
  cells: [MatrixCell, ...MatrixCell[]];
  columns: MatrixCell[][];
  needs?: string[];
}): JSX.Element {
  const byPlace = new Map(cells.map((cell) => [placeOf(cell), cell]));
  return (
    <tr>
      <th scope="row">
        {cells[0].op}
        {needs && <small> needs {list(needs)}</small>}
      </th>
      {columns.flatMap((group) =>
        group.map(placeOf).map((place, index) => {
          const cell = byPlace.get(place);
          return (
            <td key={place} className={index === 0 ? "first" : undefined}>
              {cell && (
                <Tile
                  status={cell.status}
                  subject={`${cell.op} ${place}`}
                  href={`/runs/${run}/cells/${cell.id}`}
                  isNew={cell.age === "new"}
                  isReused={cell.reused_from !== undefined}
                />
              )}
            </td>
          );
        }),
      )}
    </tr>
  );
}

export const MatrixTable = memo(function MatrixTable({
  run,
  cells,
  needs,
}: {
  run: number;
  cells: MatrixCell[];
  needs: Matrix["needs"];
}): JSX.Element {
  const [wanted, setWanted] = useParameter("op", { isTyped: true });
  const columns = useMemo(() => columnsOf(cells), [cells]);
  const rows = useMemo(() => rowsOf(cells), [cells]);
  const needsOf = new Map(Object.entries(needs));
  const matching = rows.filter(([first]) => first.op.toLowerCase().includes(wanted.toLowerCase()));
  return (
    <>
      {(wanted || rows.length > 12) && (
        <search className="filters">
          <Search label="Find an op" value={wanted} onChange={setWanted} />
        </search>
      )}
      {matching.length === 0 ? (
        <Empty title="No op matches." />
      ) : (
        <Paged items={matching} size={Math.ceil(Math.min(100, TILES_AT_FIRST / columns.flat().length))} noun="ops">
          {(shown) => (
            <StatusGrid label="Matrix">
              <thead>
                <tr>
                  <th scope="col" rowSpan={2}>
                    Op
                  </th>
                  {columns.map((group) => (
                    <th key={group[0].arch} scope="colgroup" colSpan={group.length} className="first arch">
                      {group[0].arch}
                    </th>
                  ))}
                </tr>
                <tr>
                  {columns.flatMap((group) =>
                    group.map((cell, index) => (
                      <th
                        key={placeOf(cell)}
                        scope="col"
                        title={cell.dtype}
                        className={index === 0 ? "first dtype" : "dtype"}
                      >
                        {shortDtype(cell.dtype)}
                      </th>
                    )),
                  )}
                </tr>
              </thead>
              <tbody>
                {shown.map((own) => (
                  <Row key={own[0].op} run={run} cells={own} columns={columns} needs={needsOf.get(own[0].op)} />
                ))}
              </tbody>
            </StatusGrid>
          )}
        </Paged>
      )}
    </>
  );
});
