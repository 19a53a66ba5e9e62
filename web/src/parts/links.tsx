import type { JSX, ReactNode } from "react";
import { Link } from "wouter";

import { report } from "../api/client";
import { useSession } from "../api/queries";
import type { Run } from "../api/types";
import { shortCommit } from "../model/format";

/** Plain text in a static report, which holds only its own run. */
export function OuterLink({ href, children }: { href: string; children: ReactNode }): JSX.Element {
  return report ? <span>{children}</span> : <Link href={href}>{children}</Link>;
}

/** Plain text where the repository is unknown. */
export function GitHubLink({
  repository,
  path,
  children,
}: {
  repository: string;
  path: string[];
  children: ReactNode;
}): JSX.Element {
  const server = useSession().data?.github_url;
  if (!server || !repository) return <span>{children}</span>;
  const steps = [...repository.split("/"), ...path].map(encodeURIComponent);
  return (
    <a href={[server, ...steps].join("/")} rel="noreferrer">
      {children}
    </a>
  );
}

export function CommitLink({ repository, commit }: { repository: string; commit: string }): JSX.Element {
  return (
    <GitHubLink repository={repository} path={["commit", commit]}>
      <code>{shortCommit(commit)}</code>
    </GitHubLink>
  );
}

/** The pull request or branch, and the commit. */
export function Origin({ source }: { source: Run["source"] }): JSX.Element {
  const { repository, pull, branch, commit, dirty } = source;
  return (
    <span className="origin">
      {pull > 0 && (
        <GitHubLink repository={repository} path={["pull", String(pull)]}>
          #{pull}
        </GitHubLink>
      )}
      {branch && (
        <span className="branch" title={branch}>
          {branch}
        </span>
      )}
      {commit ? <CommitLink repository={repository} commit={commit} /> : <span className="muted">no commit</span>}
      {dirty && <span className="muted">with edits</span>}
    </span>
  );
}
