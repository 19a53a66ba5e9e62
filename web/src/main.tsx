import "./styles/base.css";
import "./styles/parts.css";
import "./styles/views.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";

import { report } from "./api/client";
import { queries } from "./api/queries";
import { App } from "./App";
import { redeemTicket } from "./views/SignIn";

void redeemTicket().then((refusal) =>
  createRoot(document.getElementById("app") as HTMLElement).render(
    <QueryClientProvider client={queries}>
      <Router hook={report ? useHashLocation : undefined}>
        <App refusal={refusal} />
      </Router>
    </QueryClientProvider>,
  ),
);
