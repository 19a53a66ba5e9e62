import { Fragment, type JSX, type ReactNode } from "react";
import { Link } from "wouter";

import type { Matrix } from "../../api/types";
import { unique } from "../../model/collections";
import { count, integer } from "../../model/format";
import { OuterLink } from "../../parts/links";

const MOST_LINKS = 6;

function Some<Item>({ of, children }: { of: Item[]; children: (item: Item) => ReactNode }): JSX.Element {
  return (
    <>
      {of.slice(0, MOST_LINKS).map((item, index) => (
        <Fragment key={index}>
          {index > 0 && ", "}
          {children(item)}
        </Fragment>
      ))}
      {of.length > MOST_LINKS && ` and ${integer(of.length - MOST_LINKS)} more`}
    </>
  );
}

/** What the tiles alone do not say. */
export function MatrixNotes({ matrix: { run, cells } }: { matrix: Matrix }): JSX.Element {
  const sources = cells.flatMap((cell) => cell.reused_from ?? []);
  const graded = cells.filter((cell) => cell.graded);
  return (
    <>
      {cells.some((cell) => cell.age === "new") && <small>A filled tile is a new failure.</small>}
      {sources.length > 0 && (
        <p>
          Reused: {integer(sources.length)} of {count(cells.length, "cell")}, from{" "}
          <Some of={unique(sources)}>{(source) => <OuterLink href={`/runs/${source}`}>run {source}</OuterLink>}</Some>.{" "}
          <span className="muted">Their tiles are dashed.</span>
        </p>
      )}
      {graded.length > 0 && (
        <p>
          Graded:{" "}
          <Some of={graded}>
            {({ id, op, arch }) => (
              <Link href={`/runs/${run.id}/cells/${id}`}>
                {op} on {arch}
              </Link>
            )}
          </Some>
          .
        </p>
      )}
    </>
  );
}
