import type { JSX } from "react";
import { Link, useSearchParams } from "wouter";

import { withQuery } from "../api/client";
import { useApi, useMay } from "../api/queries";
import type { Reply, Run } from "../api/types";
import { unique } from "../model/collections";
import { duration } from "../model/format";
import { Choice, CommandButton, Search, useParameter } from "../parts/controls";
import { Ago, Card, Table, Title } from "../parts/layout";
import { GitHubLink, Origin } from "../parts/links";
import { Empty, Loaded } from "../parts/Loaded";
import { StatusBadge, TallyLine } from "../parts/Status";

const PAGE = 30;
const FILTERS = ["project", "repository", "branch", "pull", "status"];

interface Filtering {
  name: string;
  label: string;
  options: string[];
  /** The filters whose options depend on this one. */
  narrows?: string[];
}

function Filter({ name, label, options, narrows = [] }: Filtering): JSX.Element {
  const [value, set] = useParameter(name, { resets: ["before", ...narrows] });
  return <Choice label={label} value={value} onChange={set} options={unique(options)} any="All" />;
}

function Filters(): JSX.Element {
  const projects = useApi<Reply<"/projects">>("/projects").data?.projects ?? [];
  const [pull, setPull] = useParameter("pull", { resets: ["before"], isTyped: true });
  const [project] = useParameter("project");
  const [repository] = useParameter("repository");
  const chosen = projects.filter(({ name }) => !project || name === project);
  const branches = chosen
    .flatMap(({ sources }) => sources)
    .filter((source) => !repository || source.repository === repository)
    .flatMap((source) => source.branches);
  return (
    <search className="filters">
      <Filter
        name="project"
        label="Project"
        options={projects.map((each) => each.name)}
        narrows={["repository", "branch"]}
      />
      <Filter
        name="repository"
        label="Repository"
        options={chosen.flatMap((each) => each.repositories)}
        narrows={["branch"]}
      />
      <Filter name="branch" label="Branch" options={branches} />
      <Search label="Pull request" value={pull} onChange={(text) => setPull(text.replace(/\D/g, ""))} />
      <Filter name="status" label="Status" options={["failed", "incomplete", "passed", "running", "queued"]} />
    </search>
  );
}

function Approvals(): JSX.Element | null {
  const approvals = useApi<Reply<"/github/approvals">>("/github/approvals", { refresh: 5 }).data?.approvals;
  const mayApprove = useMay("submitter");
  if (!approvals?.length) return null;
  return (
    <Card title="Pull requests that wait for approval">
      <ul className="rows">
        {approvals.map(({ job, repository, pull, commit }) => (
          <li key={job} className="line">
            <GitHubLink repository={repository} path={["pull", String(pull), "files"]}>
              {repository} #{pull}
            </GitHubLink>
            <code className="grow">{commit}</code>
            {mayApprove && (
              <CommandButton
                label="Approve"
                done="Approved"
                path={`/github/jobs/${job}/approve`}
                question={`Let commit ${commit} run on the fleet?`}
              />
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function RunTable({ runs }: { runs: Run[] }): JSX.Element {
  return (
    <Table label="Runs" columns={["Run", "Status", "Project", "Source", "Cells", "By", "Started", "Took"]}>
      {runs.map((run) => (
        <tr key={run.id}>
          <th scope="row">
            <Link href={`/runs/${run.id}`}>Run {run.id}</Link>
          </th>
          <td>
            <StatusBadge status={run.status} />
          </td>
          <td>{run.project}</td>
          <td>
            <Origin source={run.source} />
          </td>
          <td>
            <TallyLine tally={run.tally} />
          </td>
          <td className="muted">{run.submitted_by}</td>
          <td className="muted">
            <Ago time={run.created_at} />
          </td>
          <td className="muted">{duration(run.seconds)}</td>
        </tr>
      ))}
    </Table>
  );
}

export function RunsView(): JSX.Element {
  const [query] = useSearchParams();
  const filters = Object.fromEntries(FILTERS.map((name) => [name, query.get(name) ?? ""]));
  const before = query.get("before") ?? "";
  const listing = useApi<Reply<"/runs">>(withQuery("/runs", { ...filters, before, limit: PAGE + 1 }), { refresh: 3 });
  const nothing =
    Object.values(filters).some(Boolean) || before ? (
      <Empty title="No run matches.">
        <Link href="/">Clear the filters</Link>
      </Empty>
    ) : (
      <Empty title="There is no run yet.">
        Start one with <code>fleetctl submit</code>, or on this machine with <code>fleetctl run</code>.
      </Empty>
    );
  return (
    <>
      <Title text="Runs" />
      <Approvals />
      <Filters />
      <Loaded query={listing}>
        {({ runs }) =>
          runs.length === 0 ? (
            nothing
          ) : (
            <>
              <div className="card flush">
                <RunTable runs={runs.slice(0, PAGE)} />
              </div>
              <p className="line">
                {before && <Link href={withQuery("/", filters)}>Newest</Link>}
                {runs.length > PAGE && (
                  <Link href={withQuery("/", { ...filters, before: runs[PAGE - 1]?.id })}>Older</Link>
                )}
              </p>
            </>
          )
        }
      </Loaded>
    </>
  );
}
