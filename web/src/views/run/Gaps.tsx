// What a green run of suites would otherwise hide.
import type { JSX } from "react";
import { Link } from "wouter";

import { withQuery } from "../../api/client";
import type { Matrix, Untested } from "../../api/types";
import { count, integer } from "../../model/format";
import { Card, Paged } from "../../parts/layout";
import { QuarantineTerms } from "../../parts/Quarantine";

export function QuarantinedTests({ matrix: { run, quarantined } }: { matrix: Matrix }): JSX.Element | null {
  if (quarantined.length === 0) return null;
  return (
    <Card title="Failed in quarantine" aside={<span className="muted">These block nothing.</span>}>
      <Paged items={quarantined} size={5} noun="tests">
        {(shown) => (
          <ul className="rows">
            {shown.map(({ cell, op, dtype, arch, test, quarantine }) => (
              <li key={`${cell} ${test}`}>
                <Link href={withQuery(`/runs/${run.id}/cells/${cell}`, { test })}>
                  <code>{test}</code>
                </Link>{" "}
                <span className="muted">
                  {op} {dtype} on {arch}
                </span>
                {quarantine && <QuarantineTerms quarantine={quarantine} />}
              </li>
            ))}
          </ul>
        )}
      </Paged>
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
