import { useMutation } from "@tanstack/react-query";
import { useLayoutEffect, useState, type JSX } from "react";
import { Link, useLocation, useSearchParams } from "wouter";

import { report, send, withQuery } from "../api/client";
import { queries, useSession } from "../api/queries";
import { unique } from "../model/collections";

const PLACES = { "/": "Runs", "/commits": "Commits", "/history": "Performance", "/flaky": "Flaky", "/fleet": "Fleet" };

function ThemeButton(): JSX.Element {
  const [chosen, choose] = useState(() => (report ? null : localStorage.getItem("theme")));
  useLayoutEffect(() => {
    if (chosen) document.documentElement.dataset.theme = chosen;
    if (chosen && !report) localStorage.setItem("theme", chosen);
  }, [chosen]);
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const other = isDark ? "light" : "dark";
  return (
    <button
      className="quiet"
      aria-label={`Use the ${other} theme`}
      title={`Use the ${other} theme`}
      onClick={() => choose(other)}
    >
      <svg className="icon" viewBox="0 0 16 16" aria-hidden>
        <circle cx="8" cy="8" r="6" />
        <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
      </svg>
    </button>
  );
}

function SignInLink(): JSX.Element | null {
  const [location] = useLocation();
  const [query] = useSearchParams();
  if (location === "/sign-in") return null;
  return <Link href={withQuery("/sign-in", { next: withQuery(location, Object.fromEntries(query)) })}>Sign in</Link>;
}

function Account(): JSX.Element | null {
  const session = useSession().data;
  const signOut = useMutation({
    mutationFn: () => send("DELETE", "/session"),
    onSuccess: () => queries.resetQueries(),
  });
  if (!session?.user) return session?.anonymous_read ? <SignInLink /> : null;
  return (
    <>
      <span className="muted who">{unique([session.user.name, session.user.role]).join(", ")}</span>
      <button className="quiet" onClick={() => signOut.mutate()}>
        Sign out
      </button>
      {signOut.error && (
        <span className="bad" role="alert">
          {signOut.error.message}
        </span>
      )}
    </>
  );
}

export function Masthead(): JSX.Element {
  const [location] = useLocation();
  const current = location.startsWith("/runs/") ? "/" : location;
  return (
    <header className="masthead">
      <Link href="/" className="brand">
        gpufleet
      </Link>
      {!report && (
        <nav className="tabs" aria-label="Site">
          {Object.entries(PLACES).map(([href, name]) => (
            <Link key={href} href={href} aria-current={href === current ? "page" : undefined}>
              {name}
            </Link>
          ))}
        </nav>
      )}
      <div className="account">
        {report ? <span className="muted">Static report</span> : <Account />}
        <ThemeButton />
      </div>
    </header>
  );
}
