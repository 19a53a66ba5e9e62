import { useMutation } from "@tanstack/react-query";
import { useState, type JSX } from "react";
import { useLocation, useSearchParams } from "wouter";

import { send } from "../api/client";
import { queries } from "../api/queries";
import { Title } from "../parts/layout";

/** "fleetctl ui" puts a ticket in the URL's fragment, which reaches no server's log. */
export const findTicket = (): string | undefined => /^#ticket=(\w+)$/.exec(location.hash)?.[1];

/** Returns why it was refused. */
export async function redeemTicket(): Promise<string> {
  const ticket = findTicket();
  if (!ticket) return "";
  history.replaceState(null, "", location.pathname + location.search);
  return send("POST", "/session", { ticket }).then(
    () => "",
    (error: Error) => error.message,
  );
}

export function SignIn({ refusal }: { refusal: string }): JSX.Element {
  const [token, setToken] = useState("");
  const [location, navigate] = useLocation();
  const next = useSearchParams()[0].get("next") ?? "";
  const signIn = useMutation({
    mutationFn: () => send("POST", "/session", { token }),
    onSuccess: () => {
      if (location === "/sign-in") navigate(/^\/(\w|\?)/.test(next) ? next : "/", { replace: true });
      return queries.resetQueries();
    },
  });
  const problem = signIn.isIdle ? refusal : signIn.error?.message;
  return (
    <form
      className="card sign-in"
      onSubmit={(event) => {
        event.preventDefault();
        signIn.mutate();
      }}
    >
      <Title text="Sign in" />
      <label className="field">
        <span>Token</span>
        <input
          type="password"
          autoComplete="current-password"
          required
          value={token}
          onChange={(event) => setToken(event.target.value)}
        />
      </label>
      {problem && (
        <p className="notice bad" role="alert">
          That did not work: {problem}.
        </p>
      )}
      <button className="primary" disabled={signIn.isPending}>
        Sign in
      </button>
      <p className="muted">
        The fleet's owner makes one with <code>fleet-coordinator token create</code>. If you have one in{" "}
        <code>FLEET_TOKEN</code>, <code>fleetctl ui</code> signs you in.
      </p>
    </form>
  );
}
