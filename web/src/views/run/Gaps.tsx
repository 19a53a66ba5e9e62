// What a green run of suites would otherwise hide.
import type { JSX, ReactNode } from "react";
import { Link } from "wouter";

import { withQuery } from "../../api/client";
import type { Matrix, Untested } from "../../api/types";
import { count, integer } from "../../model/format";
import { Card, Paged } from "../../parts/layout";
import { QuarantineTerms } from "../../parts/Quarantine";

type TestInCell = Omit<Matrix["flaky"][number], "message">;

function TestList<Test extends TestInCell>({
  run,
  tests,
  children,
}: {
  run: number;
  tests: Test[];
  children: (test: Test) => ReactNode;
}): JSX.Element {
  return (
    <Paged items={tests} size={5} noun="tests">
      {(shown) => (
        <ul className="rows">
          {shown.map((each) => (
            <li key={`${each.cell} ${each.test}`}>
              <Link href={withQuery(`/runs/${run}/cells/${each.cell}`, { test: each.test })}>
                <code>{each.test}</code>
              </Link>{" "}
              <span className="muted">
                {each.op} {each.dtype} on {each.arch}
              </span>
              {children(each)}
            </li>
          ))}
        </ul>
      )}
    </Paged>
  );
}

export function QuarantinedTests({ matrix: { run, quarantined } }: { matrix: Matrix }): JSX.Element | null {
  if (quarantined.length === 0) return null;
  return (
    <Card title="Failed in quarantine" aside={<span className="muted">These block nothing.</span>}>
      <TestList run={run.id} tests={quarantined}>
        {({ quarantine }) => quarantine && <QuarantineTerms quarantine={quarantine} />}
      </TestList>
    </Card>
  );
}

export function FlakyTests({ matrix: { run, flaky } }: { matrix: Matrix }): JSX.Element | null {
  if (flaky.length === 0) return null;
  return (
    <Card title="Flaky tests" aside={<span className="muted">These both failed and passed.</span>}>
      <TestList run={run.id} tests={flaky}>
        {({ message }) => <p className="sentence">{message}</p>}
      </TestList>
    </Card>
  );
}

function Names({ heading, names, noun }: { heading: string; names: string[]; noun: string }): JSX.Element | null {
  if (names.length === 0) return null;
  return (
    <>
      <h3>{heading}</h3>
      <Paged items={names} size={5} noun={noun}>
        {(shown) => (
          <ul className="rows">
            {shown.map((name) => (
              <li key={name}>
                <code>{name}</code>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </>
  );
}

export function NotTested({ untested: { tests, test_count, files } }: { untested: Untested }): JSX.Element | null {
  if (test_count === 0 && files.length === 0) return null;
  return (
    <Card title="Not tested">
      <Names heading={`${count(test_count, "test")} ran on no card`} names={tests} noun="tests" />
      {test_count > tests.length && <small>Only the first {integer(tests.length)} are named.</small>}
      <Names heading={`No suite collects ${count(files.length, "test file")}`} names={files} noun="files" />
    </Card>
  );
}
