import type { JSX, ReactNode } from "react";

import { useApi } from "../api/queries";
import type { Reply } from "../api/types";
import { unique } from "../model/collections";
import { Choice, useParameter } from "./controls";
import { Empty, Loaded } from "./Loaded";

export interface Place {
  project: string;
  branch: string;
  repository: string;
}

/** Lets the reader choose a project, a repository and a branch. The defaults are the latest ones, and the main branch. */
export function OnBranch({ children }: { children: (place: Place) => ReactNode }): JSX.Element {
  const [named, setProject] = useParameter("project", {
    resets: ["repository", "branch", "op", "dtype", "benchmark", "skip"],
  });
  const [chosenRepository, setRepository] = useParameter("repository", { resets: ["branch", "skip"] });
  const [chosenBranch, setBranch] = useParameter("branch");
  return (
    <Loaded query={useApi<Reply<"/projects">>("/projects")}>
      {({ projects }) => {
        const project = named || projects.find((each) => each.branches.length > 0)?.name;
        const { sources = [], repositories = [] } = projects.find((each) => each.name === project) ?? {};
        const repository = chosenRepository || (sources.find((each) => each.repository)?.repository ?? "");
        // A run of an unknown repository counts for each.
        const branches = unique(
          sources.filter((each) => [repository, ""].includes(each.repository)).flatMap((each) => each.branches),
        );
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
              {repositories.length > 1 && (
                <Choice label="Repository" value={repository} onChange={setRepository} options={repositories} />
              )}
              <Choice label="Branch" value={branch ?? ""} onChange={setBranch} options={branches} />
            </search>
            {branch ? (
              children({ project, branch, repository })
            ) : (
              <Empty title="This project has no run on a branch." />
            )}
          </>
        );
      }}
    </Loaded>
  );
}
