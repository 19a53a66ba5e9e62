// `npm run types` generates these from schemas/. Only what has no fitting name there is named here.
import type * as wire from "../../generated/wire";

export type * from "../../generated/wire";

/** What a GET of this route answers. */
export type Reply<Route extends keyof wire.paths> = wire.paths[Route] extends {
  get: { responses: { 200: { content: { "application/json": infer Body } } } };
}
  ? Body
  : never;

export type Role = NonNullable<wire.Session["user"]>["role"];
export type MatrixCell = wire.Matrix["cells"][number];
export type TimedCell = wire.TimedCells["cells"][number];
export type Benchmark = TimedCell["benchmarks"][number];
export type CellDetails = Reply<"/runs/{id}/cells/{cell}">;
