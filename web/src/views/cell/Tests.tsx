import { useMemo, useState, type JSX } from "react";

import { report, withQuery } from "../../api/client";
import { useApi } from "../../api/queries";
import type { CellDetails, Reply } from "../../api/types";
import { groupBy, sortedBy } from "../../model/collections";
import { duration, shortCommit, withoutColours } from "../../model/format";
import { rankOf } from "../../model/status";
import { Search, ShellCommand, useParameter } from "../../parts/controls";
import { Card, Paged } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/Loaded";
import { QuarantineTerms } from "../../parts/Quarantine";
import { StatusBadge, TallyLine } from "../../parts/Status";
import { StatusGrid, Tile } from "../../parts/StatusGrid";

type Test = CellDetails["cell"]["tests"][number];

function TestHistory({ path, name }: { path: string; name: string }): JSX.Element {
  return (
    <Loaded query={useApi<Reply<"/runs/{id}/cells/{cell}/history">>(withQuery(`${path}/history`, { test: name }))}>
      {({ history }) =>
        history.length === 0 ? (
          <small>It has no history on this branch.</small>
        ) : (
          <StatusGrid label={`History of ${name}`}>
            <tbody>
              <tr>
                <th scope="row">Newest first</th>
                {history.map((past) => (
                  <td key={past.run}>
                    <Tile
                      status={past.status}
                      subject={`${shortCommit(past.commit)}, run ${past.run}, ${duration(past.seconds)}`}
                      href={withQuery(`/runs/${past.run}/cells/${past.cell}`, { test: name })}
                    />
                  </td>
                ))}
              </tr>
            </tbody>
          </StatusGrid>
        )
      }
    </Loaded>
  );
}

/** A test may fail in another file than its own. */
function placeOf({ location, file = "" }: Test): string {
  if (!location) return file;
  const place = `${location.path}:${location.line}`;
  return file && file !== location.path ? `${place}, for a test of ${file}` : place;
}

function TestRow({ path, test }: { path: string; test: Test }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <li>
      <details className="test" onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <StatusBadge status={test.status} /> <code>{test.name}</code>{" "}
          {test.is_new === true && <span className="badge bad filled">new</span>}
          {test.is_new === false && <span className="badge idle">old</span>}{" "}
          <span className="muted">
            {test.reused_from ? `reused from run ${test.reused_from}` : duration(test.seconds)}
          </span>
          {test.message && <span className="sentence">{test.message}</span>}
          {test.quarantine && <QuarantineTerms quarantine={test.quarantine} />}
        </summary>
        {isOpen && (
          <>
            <small>{placeOf(test)}</small>
            {test.trace && (
              <pre className="log" tabIndex={0}>
                {withoutColours(test.trace)}
              </pre>
            )}
            {test.output && (
              <>
                <small>It printed:</small>
                <pre className="log" tabIndex={0}>
                  {withoutColours(test.output)}
                </pre>
              </>
            )}
            {test.reproduce && <ShellCommand text={test.reproduce} />}
            {!report && <TestHistory path={path} name={test.name} />}
          </>
        )}
      </details>
    </li>
  );
}

export function Tests({ details: { run, cell } }: { details: CellDetails }): JSX.Element {
  const [wanted, setWanted] = useParameter("test", { isTyped: true });
  const tests = useMemo(
    () => sortedBy(cell.tests, (test) => 2 * rankOf(test.status) + (test.is_new ? 0 : 1)),
    [cell.tests],
  );
  const counts = [...groupBy(tests, (test) => test.status)].map(([status, own]) => [status, own.length]);
  const matching = tests.filter((test) => test.name.toLowerCase().includes(wanted.toLowerCase()));
  return (
    <Card title="Tests" aside={<TallyLine tally={Object.fromEntries(counts)} />}>
      <search className="filters">
        <Search label="Find a test" value={wanted} onChange={setWanted} />
      </search>
      {matching.length === 0 && <Empty title="No test matches." />}
      <Paged items={matching} size={15} noun="tests">
        {(shown) => (
          <ul className="rows">
            {shown.map((test) => (
              <TestRow key={test.name} path={`/runs/${run.id}/cells/${cell.id}`} test={test} />
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
