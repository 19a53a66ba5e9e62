import type { UseQueryResult } from "@tanstack/react-query";
import type { JSX, ReactNode } from "react";

/** Shows that a query is loading or has failed, and otherwise its data, even if that has gone stale. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): JSX.Element {
  return (
    <>
      {query.error && (
        <p className="notice bad" role="alert">
          {query.data === undefined ? "This cannot be shown" : "This may be out of date"}: {query.error.message}.{" "}
          <button onClick={() => void query.refetch()}>Try again</button>
        </p>
      )}
      {query.isPending && (
        <p className="loading" role="status">
          Loading…
        </p>
      )}
      {query.data !== undefined && children(query.data)}
    </>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): JSX.Element {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}
