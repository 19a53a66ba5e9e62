import "./styles/base.css";
import "./styles/parts.css";
import "./styles/views.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useSearch } from "wouter/use-browser-location";
import { useHashLocation } from "wouter/use-hash-location";

import { base, report } from "./api/client";
import { queries } from "./api/queries";
import { App } from "./App";
import { findTicket, redeemTicket } from "./views/SignIn";

/** The router decodes a query once before it parses it, which would spoil a value that holds a "%". */
const useExactSearch = (): string => useSearch().replaceAll("%25", "%2525");

// A browser asks for the icon again after each step to another view, from where a relative link would lead astray.
const icon = document.querySelector<HTMLLinkElement>("link[rel=icon]");
icon?.setAttribute("href", icon.href);

const root = createRoot(document.getElementById("app") as HTMLElement);

function show(refusal: string): void {
  root.render(
    <QueryClientProvider client={queries}>
      <Router base={base} {...(report ? { hook: useHashLocation } : { searchHook: useExactSearch })}>
        <App refusal={refusal} />
      </Router>
    </QueryClientProvider>,
  );
}

void redeemTicket().then(show);
// A link to the page that is open changes only the fragment, and loads nothing.
addEventListener("hashchange", () => {
  if (findTicket())
    void redeemTicket()
      .then(show)
      .then(() => queries.resetQueries());
});
