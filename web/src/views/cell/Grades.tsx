import type { JSX } from "react";

import type { CellDetails } from "../../api/types";
import { sortedBy } from "../../model/collections";
import { count, duration } from "../../model/format";
import { Card, Paged, Table } from "../../parts/layout";

type Grade = NonNullable<CellDetails["cell"]["grade"]>;
type Test = Grade["tests"][number];
type Tally = Grade["kernels"][number]["spoils"][number];

const SPOILS: Record<Tally["spoil"], string> = {
  zeros: "Zeros",
  one_element: "One element",
  tail: "Tail",
  scale_1_percent: "1% scale",
  scale_10_percent: "10% scale",
  lower_precision: "Lower precision",
  nan: "NaN",
};

const FINDINGS: Record<Test["findings"][number], string> = {
  launches_nothing: "It launches nothing.",
  compares_with_itself: "It compares a buffer with itself.",
};

const STATES: Record<Test["state"], string> = {
  graded: "",
  no_kernel: "Not graded: it launches none of the kernels that were found.",
  nothing_to_spoil: "Not graded: no spoil changes what its kernels write.",
  other_process: "Not graded: it works in other processes.",
  unrepeatable: "Not graded: it fails when it runs again unspoiled.",
  out_of_time: "Not graded, for lack of time.",
};

function Score({ tally: { noticed, missed, untried } }: { tally: Tally }): JSX.Element {
  const tried = noticed + missed;
  const text = `${noticed} of ${tried}`;
  return (
    <td>
      {tried > 0 && (noticed === 0 ? <strong className="badge bad">{text}</strong> : text)}
      {untried > 0 && <small className="muted"> {untried} untried</small>}
      {tried + untried === 0 && <span className="muted">does not apply</span>}
    </td>
  );
}

function remarksOn(test: Test): string[] {
  const misses = test.misses.map((spoil) => SPOILS[spoil]).join(", ");
  const remarks = [...test.findings.map((finding) => FINDINGS[finding]), misses && `It misses: ${misses}.`];
  return [...remarks, test.findings.length === 0 ? STATES[test.state] : ""].filter(Boolean);
}

export function Grades({ grade }: { grade: Grade }): JSX.Element {
  const kernels = sortedBy(
    grade.kernels.filter((kernel) => kernel.tests > 0),
    (kernel) => -kernel.misses.length,
  );
  const remarked = sortedBy(
    grade.tests.filter((test) => remarksOn(test).length > 0),
    (test) => -test.misses.length - test.findings.length,
  );
  const graded = grade.tests.filter((test) => test.state === "graded").length;
  return (
    <Card
      title="Tests that notice a spoiled kernel"
      aside={
        <span className="muted">
          {count(graded, "test")} graded in {duration(grade.seconds)}
        </span>
      }
    >
      {grade.troubles.map((trouble) => (
        <p key={trouble} className="notice doubtful">
          {trouble}
        </p>
      ))}
      {kernels.length > 0 && (
        <Paged items={kernels} size={20} noun="kernels">
          {(shown) => (
            <Table label="Grades by kernel" columns={["Kernel", "Tests", ...Object.values(SPOILS)]}>
              {shown.map((kernel) => (
                <tr key={kernel.name}>
                  <th scope="row">
                    <code>{kernel.name}</code>
                  </th>
                  <td>{kernel.tests}</td>
                  {kernel.spoils.map((tally) => (
                    <Score key={tally.spoil} tally={tally} />
                  ))}
                </tr>
              ))}
            </Table>
          )}
        </Paged>
      )}
      <Paged items={remarked} size={10} noun="tests">
        {(shown) => (
          <ul className="rows">
            {shown.map((test) => (
              <li key={test.name}>
                <code>{test.name}</code> <span className="sentence">{remarksOn(test).join(" ")}</span>
              </li>
            ))}
          </ul>
        )}
      </Paged>
      <Paged items={grade.unlaunched} size={10} noun="kernels">
        {(shown) => (
          <ul className="rows">
            {shown.map((name) => (
              <li key={name}>
                <code>{name}</code> <span className="sentence">No passing test launches this kernel.</span>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
