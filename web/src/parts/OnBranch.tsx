import type { JSX, ReactNode } from "react";

import { useApi } from "../api/queries";
import type { Reply } from "../api/types";
import { Choice, useParameter } from "./controls";
import { Empty, Loaded } from "./Loaded";

export interface Place {
  project: string;
  branch: string;
  repository: string;
}

/** Lets the reader choose a project and a branch. The defaults are the latest project, and its main branch. */
export function OnBranch({ children }: { children: (place: Place) => ReactNode }): JSX.Element {
  const [named, setProject] = useParameter("project", ["branch", "op", "dtype", "benchmark"]);
  const [chosenBranch, setBranch] = useParameter("branch");
  return (
    <Loaded query={useApi<Reply<"/projects">>("/projects")}>
      {({ projects }) => {
        const project = named || projects.find((each) => each.branches.length > 0)?.name;
        const { branches = [], repositories = [] } = projects.find((each) => each.name === project) ?? {};
        const branch = chosenBranch || branches.find((name) => /^(main|master)$/.test(name)) || branches[0];
        if (!project)
          return <Empty title="No branch has been tested yet.">Runs of commits without local edits show here.</Empty>;
        return (
          <>
            <search className="filters">
              <Choice
                label="Project"
                value={project}
                onChange={setProject}
                options={projects.map((each) => each.name)}
              />
              <Choice label="Branch" value={branch ?? ""} onChange={setBranch} options={branches} />
            </search>
            {branch ? (
              children({ project, branch, repository: repositories[0] ?? "" })
            ) : (
              <Empty title="This project has no run on a branch." />
            )}
          </>
        );
      }}
    </Loaded>
  );
}
