import { useEffect, useRef, useState, type JSX, type ReactNode } from "react";

import { ago, integer } from "../model/format";

export function Title({ text, children }: { text: string; children?: ReactNode }): JSX.Element {
  useEffect(() => {
    document.title = `${text} · gpufleet`;
  }, [text]);
  return <h1>{children ?? text}</h1>;
}

export function Card({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}): JSX.Element {
  return (
    <section className="card">
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Comes into view, and takes the focus, whenever `choice` becomes something else. */
export function Revealed({ choice, children }: { choice?: string; children: ReactNode }): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!choice) return;
    frame.current?.focus({ preventScroll: true });
    frame.current?.scrollIntoView();
  }, [choice]);
  return (
    <div ref={frame} className="revealed" tabIndex={-1}>
      {children}
    </div>
  );
}

/** It takes the focus, so that a keyboard can scroll it. */
export function Scroller({ label, children }: { label: string; children: ReactNode }): JSX.Element {
  return (
    <div className="scroller" role="group" aria-label={label} tabIndex={0}>
      {children}
    </div>
  );
}

export function Table({
  label,
  columns,
  children,
}: {
  label: string;
  columns: string[];
  children: ReactNode;
}): JSX.Element {
  return (
    <Scroller label={label}>
      <table className="list">
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col">
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </Scroller>
  );
}

/** Facts without a value are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): JSX.Element {
  return (
    <dl className="facts">
      {Object.entries(of)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Ago({ time }: { time: string | number }): JSX.Element {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 30_000);
    return () => clearInterval(timer);
  }, []);
  const date = new Date(time);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {ago(date, now)}
    </time>
  );
}

/** Renders the first few items, and more on request. */
export function Paged<T>({
  items,
  size,
  noun,
  children,
}: {
  items: T[];
  size: number;
  noun: string;
  children: (shown: T[]) => ReactNode;
}): JSX.Element {
  const [shown, setShown] = useState(size);
  return (
    <>
      {children(items.slice(0, shown))}
      {items.length > shown && (
        <button className="more" onClick={() => setShown(3 * shown)}>
          Show more ({integer(shown)} of {integer(items.length)} {noun})
        </button>
      )}
    </>
  );
}
