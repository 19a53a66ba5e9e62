import type { JSX } from "react";
import { Link } from "wouter";

import { withQuery } from "../../api/client";
import { useApi } from "../../api/queries";
import type { Reply } from "../../api/types";
import { count, integer, percent } from "../../model/format";
import { Choice, useParameter } from "../../parts/controls";
import { Card, Paged, Table, Title } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/Loaded";
import { QuarantineTerms } from "../../parts/Quarantine";
import { Quarantines } from "./Quarantines";

type Project = Reply<"/projects">["projects"][number];

function Rates({ listing: { tests, test_count, days } }: { listing: Reply<"/flaky-tests"> }): JSX.Element {
  if (tests.length === 0) return <Empty title={`No test was seen to flake in the last ${count(days, "day")}.`} />;
  return (
    <>
      <Paged items={tests} size={20} noun="tests">
        {(shown) => (
          <Table label="Flake rates" columns={["Test", "Suite", "Arch", "Rate", "Flaked in", "Latest"]}>
            {shown.map(({ op, test, arch, rate, flakes, runs, latest, quarantine }) => (
              <tr key={JSON.stringify([op, test, arch])}>
                <th scope="row">
                  <code>{test}</code>
                  {quarantine && <QuarantineTerms quarantine={quarantine} />}
                </th>
                <td>{op}</td>
                <td>{arch}</td>
                <td>{percent(rate)}</td>
                <td>
                  {integer(flakes)} of {integer(runs)}
                </td>
                <td>
                  <Link href={withQuery(`/runs/${latest.run}/cells/${latest.cell}`, { test })} title={latest.message}>
                    run {latest.run}
                  </Link>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
      {test_count > tests.length && <small>These are the worst of {integer(test_count)}.</small>}
    </>
  );
}

function OfProject({ project, branch, days }: { project: Project; branch: string; days: string }): JSX.Element {
  const query = useApi<Reply<"/flaky-tests">>(withQuery("/flaky-tests", { project: project.name, branch, days }));
  return (
    <>
      <Card
        title="Flake rates"
        aside={<span className="muted">A flake is a pass on a retry, or a failure of code that also passed.</span>}
      >
        <Loaded query={query}>{(listing) => <Rates listing={listing} />}</Loaded>
      </Card>
      <Quarantines
        key={project.name}
        project={project.name}
        repositories={project.repositories}
        flaky={query.data?.tests.map((each) => each.test) ?? []}
      />
    </>
  );
}

export function FlakyView(): JSX.Element {
  const [named, setProject] = useParameter("project", { resets: ["branch"] });
  const [branch, setBranch] = useParameter("branch");
  const [days, setDays] = useParameter("days");
  return (
    <>
      <Title text="Flaky tests" />
      <Loaded query={useApi<Reply<"/projects">>("/projects")}>
        {({ projects }) => {
          const name = named || projects[0]?.name;
          if (!name) return <Empty title="Nothing has been tested yet." />;
          const project = projects.find((each) => each.name === name) ?? {
            name,
            branches: [],
            repositories: [],
            sources: [],
          };
          return (
            <>
              <search className="filters">
                <Choice
                  label="Project"
                  value={name}
                  onChange={setProject}
                  options={projects.map((each) => each.name)}
                />
                <Choice label="Branch" value={branch} onChange={setBranch} options={project.branches} any="All" />
                <Choice label="Days" value={days || "30"} onChange={setDays} options={["7", "30", "90"]} />
              </search>
              <OfProject project={project} branch={branch} days={days} />
            </>
          );
        }}
      </Loaded>
    </>
  );
}
