import { useIsMutating } from "@tanstack/react-query";
import { useState, type JSX } from "react";
import { useSearchParams } from "wouter";

import { report } from "../api/client";
import { queries, useCommand } from "../api/queries";

interface Keeping {
  /** The values that setting this one drops. */
  resets?: string[];
  /** Back then undoes the whole text, and not one key. */
  isTyped?: boolean;
}

/** A value that lives in the URL's query. */
export function useParameter(name: string, { resets = [], isTyped }: Keeping = {}): [string, (value: string) => void] {
  const [query, setQuery] = useSearchParams();
  const set = (value: string): void => {
    if (value === (query.get(name) ?? "")) return;
    const next = new URLSearchParams(query);
    for (const each of [name, ...resets]) next.delete(each);
    if (value) next.set(name, value);
    setQuery(next, { replace: isTyped && query.has(name) });
  };
  // A static report has only the fragment of its URL to itself.
  const kept = useState("");
  return report ? kept : [query.get(name) ?? "", set];
}

interface Field {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

/** With `any`, the first choice is that word, for no value. */
export function Choice({
  label,
  value,
  onChange,
  options,
  any,
}: Field & { options: string[]; any?: string }): JSX.Element {
  return (
    <label className="field">
      <span>{label}</span>
      <select value={value} onChange={(event) => onChange(event.target.value)}>
        {any && <option value="">{any}</option>}
        {(value && !options.includes(value) ? [value, ...options] : options).map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Search({ label, value, onChange }: Field): JSX.Element {
  return (
    <label className="field">
      <span>{label}</span>
      <input type="search" value={value} onChange={(event) => onChange(event.target.value)} />
    </label>
  );
}

interface Command<T> {
  label: string;
  method?: "POST" | "DELETE";
  path: string;
  /** Asked first, for what cannot be taken back. */
  question?: string;
  /** Stands for the label once it is done, where the effect takes a while to show. */
  done?: string;
  onDone?: (reply: T) => void;
}

/** When a button goes away with the focus, the nearest thing around it that can take the focus does. */
function handOnFocus(button: HTMLButtonElement): () => void {
  return () => {
    if (document.activeElement !== button) return;
    const around: HTMLElement[] = [];
    for (let each = button.parentElement; each; each = each.parentElement) around.push(each);
    queueMicrotask(() =>
      around.find((each) => each.isConnected && each.hasAttribute("tabindex"))?.focus({ preventScroll: true }),
    );
  };
}

export function CommandButton<T>({ label, path, method, question, done, onDone }: Command<T>): JSX.Element {
  const command = useCommand<T>(path, onDone, method);
  const isDone = command.isSuccess && done !== undefined;
  const isBusy = useIsMutating() > 0;
  const press = (): void => {
    if (!isDone && queries.isMutating() === 0 && (!question || confirm(question))) command.mutate();
  };
  return (
    <>
      {/* A button that is really disabled loses the focus. */}
      <button ref={handOnFocus} aria-disabled={isBusy || isDone} onClick={press}>
        {isDone ? done : label}
      </button>
      {command.error && (
        <span className="bad" role="alert">
          {command.error.message}
        </span>
      )}
    </>
  );
}

export function ShellCommand({ text }: { text: string }): JSX.Element {
  const [label, setLabel] = useState("Copy");
  const copy = async (button: HTMLElement): Promise<void> => {
    getSelection()?.selectAllChildren(button.previousElementSibling ?? button);
    try {
      await navigator.clipboard.writeText(text);
      setLabel("Copied");
    } catch {
      setLabel("Selected"); // Over plain HTTP there is no clipboard.
    }
  };
  return (
    <div className="command">
      <code>{text}</code>
      <button aria-live="polite" onClick={(event) => void copy(event.currentTarget)}>
        {label}
      </button>
    </div>
  );
}
