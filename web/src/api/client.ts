import type { CellDetails, Matrix, ResponseError } from "./types";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

interface Report {
  run: number;
  replies: Record<string, unknown>;
}

const embedded = document.getElementById("replies")?.textContent;
/** Set in a static report, which carries every reply that it needs. */
export const report: Report | undefined = embedded ? (JSON.parse(embedded) as Report) : undefined;

/** The path under which a proxy serves the dashboard, such as "/fleet"; otherwise empty. */
export const base: string = report
  ? ""
  : new URL("..", (document.currentScript as HTMLScriptElement).src).pathname.slice(0, -1);

export const apiUrl = (path: string): string => `${base}/api/v1${path}`;

/** Of a large run, a static report holds most cells with their result alone. */
export const isAbridged = (path: string): boolean =>
  report !== undefined && !("attempts" in Object(report.replies[path]));

/** Empty values are left out. */
export function withQuery(path: string, values: Record<string, string | number | undefined>): string {
  const given = Object.entries(values).filter(([, value]) => value);
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return query ? `${path}?${query}` : path;
}

/** Seconds until a reply must have begun. A frozen coordinator still accepts connections. */
const PATIENCE = { reading: 15, changing: 60 };

async function exchange<T>(path: string, request: RequestInit): Promise<T> {
  const seconds = request.method ? PATIENCE.changing : PATIENCE.reading;
  const stop = new AbortController();
  const silence = new ApiError(408, `the coordinator has not answered for ${seconds} s`);
  const timer = setTimeout(() => stop.abort(silence), 1000 * seconds);
  request.signal?.addEventListener("abort", () => stop.abort());
  const response = await fetch(apiUrl(path), { ...request, signal: stop.signal })
    .catch(() => {
      throw stop.signal.reason === silence ? silence : new ApiError(0, "the coordinator cannot be reached");
    })
    .finally(() => clearTimeout(timer));
  if (response.ok) return (await response.json()) as T;
  // A proxy's refusal is no JSON.
  const refusal = (await response.json().catch(() => ({}))) as Partial<ResponseError["content"]["application/json"]>;
  throw new ApiError(response.status, refusal.error ?? `the server answered with ${response.status}`);
}

export async function get<T>(path: string, signal?: AbortSignal): Promise<T> {
  if (!report) return exchange(path, { signal });
  const reply = report.replies[path];
  if (!reply) throw new ApiError(404, "this report does not hold that");
  if (!/\/cells\/\d+$/.test(path)) return reply as T;
  const { run } = report.replies[`/runs/${report.run}/matrix`] as Matrix;
  const { since = null } = (reply as CellDetails).cell;
  return { run, attempts: [], artifacts: [], needs: [], branch: "", history: [], since, ...reply } as T;
}

/** No other site can send the header, which is what keeps it from forging the request. */
export function send<T>(method: "POST" | "DELETE", path: string, body: object = {}): Promise<T> {
  const headers = { "Content-Type": "application/json", "X-Fleet-Page": "1" };
  return exchange(path, { method, headers, body: JSON.stringify(body) });
}
