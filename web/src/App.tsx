import { useLayoutEffect, useRef, type JSX } from "react";
import { Redirect, Route, Switch, useLocation } from "wouter";

import { report } from "./api/client";
import { useSession } from "./api/queries";
import type { Session } from "./api/types";
import { Title } from "./parts/layout";
import { Empty, Loaded } from "./parts/Loaded";
import { CellView } from "./views/cell/CellView";
import { CommitsView } from "./views/CommitsView";
import { FlakyView } from "./views/flaky/FlakyView";
import { FleetView } from "./views/fleet/FleetView";
import { HistoryView } from "./views/HistoryView";
import { Masthead } from "./views/Masthead";
import { RunView } from "./views/run/RunView";
import { RunsView } from "./views/RunsView";
import { SignIn } from "./views/SignIn";

function Views({ refusal }: { refusal: string }): JSX.Element {
  return (
    <Switch>
      <Route path="/">{report ? <Redirect to={`/runs/${report.run}`} replace /> : <RunsView />}</Route>
      <Route path="/commits" component={CommitsView} />
      <Route path="/history" component={HistoryView} />
      <Route path="/flaky" component={FlakyView} />
      <Route path="/fleet" component={FleetView} />
      <Route path="/sign-in">
        <SignIn refusal={refusal} />
      </Route>
      <Route path="/runs/:run/cells/:cell">{({ run, cell }) => <CellView key={cell} run={run} cell={cell} />}</Route>
      <Route<{ run: string; tab?: string; chosen?: string }> path="/runs/:run/:tab?/:chosen?">
        {({ run, tab, chosen }) => <RunView key={run} id={run} tab={tab} chosen={chosen} />}
      </Route>
      <Route>
        <Title text="Not found" />
        <Empty title="There is no such page." />
      </Route>
    </Switch>
  );
}

function Admitted({ session, refusal }: { session: Session; refusal: string }): JSX.Element {
  const [location] = useLocation();
  if (!session.user && !session.anonymous_read) return <SignIn refusal={refusal} />;
  return (
    <>
      {refusal && !session.user && location !== "/sign-in" && (
        <p className="notice bad" role="alert">
          You are not signed in: {refusal}.
        </p>
      )}
      <Views refusal={refusal} />
    </>
  );
}

export function App({ refusal }: { refusal: string }): JSX.Element {
  // Where anyone may read, no refusal tells that a session has ended.
  const session = useSession({ refresh: 10 });
  const [location] = useLocation();
  const main = useRef<HTMLElement>(null);
  // A screen reader and the Tab key start a new page at its content.
  const page = location.replace(/\/(timeline|performance).*/, "");
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page]);
  return (
    <>
      <Masthead />
      <main ref={main} tabIndex={-1}>
        {/* Each view says for itself when it is out of date. */}
        {session.data ? (
          <Admitted session={session.data} refusal={refusal} />
        ) : (
          <Loaded query={session}>{() => null}</Loaded>
        )}
      </main>
    </>
  );
}
