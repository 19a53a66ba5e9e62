import {
  keepPreviousData,
  MutationCache,
  QueryCache,
  QueryClient,
  useMutation,
  useQuery,
  type UseMutationResult,
  type UseQueryResult,
} from "@tanstack/react-query";
import { useEffect } from "react";

import { isOver } from "../model/status";
import { ApiError, get, report, send } from "./client";
import type { Log, Matrix, Role, Session } from "./types";

const SESSION = "/session";

function noticeSignOut(error: Error): void {
  if (error instanceof ApiError && error.status === 401) void queries.invalidateQueries({ queryKey: [SESSION] });
}

const isTransient = (error: Error): boolean => error instanceof ApiError && (error.status === 0 || error.status >= 500);

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  defaultOptions: {
    // A local coordinator is there whether or not the browser thinks itself online.
    queries: { networkMode: "always", retry: (failures, error) => failures < 1 && isTransient(error) },
    mutations: { networkMode: "always" },
  },
});

interface Reading<T> {
  /** Seconds until it is read again; false for never. */
  refresh?: number | ((data: T) => number | false);
  /** It is read again whenever this changes, and meanwhile shows what it had. */
  version?: unknown;
}

export function useApi<T>(path: string, { refresh, version }: Reading<T> = {}): UseQueryResult<T> {
  return useQuery<T>({
    queryKey: [path, version],
    queryFn: ({ signal }) => get<T>(path, signal),
    placeholderData: (data, query) => (query?.queryKey[0] === path ? keepPreviousData(data) : undefined),
    refetchInterval: ({ state }) => {
      const seconds = typeof refresh === "function" ? state.data && refresh(state.data) : refresh;
      return seconds && !report ? 1000 * seconds : false;
    },
  });
}

/** Follows a run: each request waits for news, and brings only the cells that changed. */
export function useMatrix(id: string): UseQueryResult<Matrix> {
  const path = `/runs/${id}/matrix`;
  return useQuery<Matrix>({
    queryKey: [path],
    structuralSharing: false,
    refetchInterval: ({ state }) =>
      !report && (state.error || !state.data || isOver(state.data.run.status) ? 3000 : 250),
    queryFn: async ({ signal }) => {
      const known = queries.getQueryData<Matrix>([path]);
      if (!known || report) return get<Matrix>(path, signal);
      const news = await get<Matrix>(`${path}?after=${known.run.revision}&wait=2`, signal);
      const changed = new Map(news.cells.map((cell) => [cell.id, cell]));
      const cells = changed.size ? known.cells.map((cell) => changed.get(cell.id) ?? cell) : known.cells;
      // A run's needs never change, and a new copy of them would draw the whole matrix again.
      return { ...news, needs: known.needs, cells };
    },
  });
}

export function useLog(run: number, attempt: number): UseQueryResult<Log> {
  const path = `/runs/${run}/attempts/${attempt}/log`;
  return useQuery<Log>({
    queryKey: [path],
    refetchInterval: ({ state }) => !report && state.data?.open === true && 500,
    queryFn: async ({ signal }) => {
      const known = queries.getQueryData<Log>([path]);
      if (!known || report) return get<Log>(path, signal);
      const news = await get<Log>(`${path}?from=${known.next}`, signal);
      return { ...news, text: known.text + news.text };
    },
  });
}

export const useSession = (reading?: Reading<Session>): UseQueryResult<Session> => useApi<Session>(SESSION, reading);

/** The coordinator decides; this only keeps buttons that would be refused out of sight. */
export function useMay(role: Role): boolean {
  const held = useSession().data?.user?.role;
  return held === role || held === "admin";
}

/** A command's effect may put the opposite button under the pointer, so it counts as pending for this much longer. */
const DOUBLE_CLICK_MS = 500;
/** How long a command's error stays once the coordinator answers again. */
const ERROR_STAYS_MS = 10_000;

export function useCommand<T>(
  path: string,
  onDone?: (reply: T) => void,
  method: "POST" | "DELETE" = "POST",
): UseMutationResult<T, Error, void> {
  const command = useMutation({
    mutationFn: () => send<T>(method, path),
    onSuccess: async (reply) => {
      const reading = queries.invalidateQueries();
      onDone?.(reply);
      await reading;
      await new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MS));
    },
  });
  const { error, reset } = command;
  useEffect(() => {
    if (!error) return;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const unsubscribe = queries.getQueryCache().subscribe((event) => {
      if (event.type === "updated" && event.action.type === "success") timer ??= setTimeout(reset, ERROR_STAYS_MS);
    });
    return () => {
      unsubscribe();
      clearTimeout(timer);
    };
  }, [error, reset]);
  return command;
}
