import type { JSX, KeyboardEvent, ReactNode } from "react";
import { Link } from "wouter";

import { labelOf, toneOf, type Status } from "../model/status";
import { Scroller } from "./layout";
import { StatusIcon } from "./Status";

const MOVES: Record<string, [rows: number, columns: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** Steps over empty cells. From the frame, any arrow leads to the first tile. */
function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const move = MOVES[event.key];
  const body = event.currentTarget.querySelector("tbody");
  if (!move || !body) return;
  event.preventDefault();
  let cell = (event.target as HTMLElement).closest("td") ?? undefined;
  if (!cell) return body.querySelector<HTMLElement>(".tile")?.focus();
  while (cell) {
    const row: number = (cell.parentElement as HTMLTableRowElement).sectionRowIndex;
    cell = body.rows[row + move[0]]?.cells[cell.cellIndex + move[1]];
    const tile = cell?.querySelector<HTMLElement>(".tile");
    if (tile) return tile.focus();
  }
}

/** A table of tiles that is one stop for the Tab key, and is walked with the arrows. */
export function StatusGrid({ label, children }: { label: string; children: ReactNode }): JSX.Element {
  return (
    <div onKeyDown={moveFocus}>
      <Scroller label={`${label}; the arrow keys move through it`}>
        <table className="grid">{children}</table>
      </Scroller>
    </div>
  );
}

interface TileProps {
  status: Status;
  subject: string;
  href: string;
  /** A failure that is new is filled. */
  isNew?: boolean;
  /** A verdict that an earlier run gave is dashed. */
  isReused?: boolean;
}

export function Tile({ status, subject, href, isNew, isReused }: TileProps): JSX.Element {
  const label = `${subject}: ${labelOf(status)}${isNew ? ", new" : ""}${isReused ? ", reused" : ""}`;
  return (
    <Link
      href={href}
      className={`tile ${toneOf(status)}${isNew ? " filled" : ""}${isReused ? " reused" : ""}`}
      aria-label={label}
      title={label}
      tabIndex={-1}
    >
      <StatusIcon status={status} />
    </Link>
  );
}
