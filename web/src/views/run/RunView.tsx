import type { JSX } from "react";
import { Link, useLocation } from "wouter";

import { useMatrix, useMay } from "../../api/queries";
import type { Matrix, Run } from "../../api/types";
import { count, duration } from "../../model/format";
import { isOver } from "../../model/status";
import { CommandButton } from "../../parts/controls";
import { GpuTime, totalOf } from "../../parts/GpuTime";
import { Ago, Card, Paged, Title } from "../../parts/layout";
import { CommitLink, Origin, OuterLink } from "../../parts/links";
import { Loaded } from "../../parts/Loaded";
import { StatusBadge, TallyLine } from "../../parts/Status";
import { FlakyTests, NotTested, QuarantinedTests } from "./Gaps";
import { MatrixNotes } from "./MatrixNotes";
import { MatrixTable } from "./MatrixTable";
import { Performance } from "./Performance";
import { Problems } from "./Problems";
import { Timeline } from "./Timeline";

const TABS = { "": "Results", performance: "Performance", timeline: "Timeline" };

const hasOpenRegression = ({ cells }: Matrix): boolean => cells.some((cell) => cell.regressed && !cell.excuse);

/** A run that GitHub started is rerun and accepted through its job, so that its check follows. */
function Actions({ matrix }: { matrix: Matrix }): JSX.Element {
  const { run, job, later_run, can_rerun } = matrix;
  const [, navigate] = useLocation();
  const path = job === null ? `/runs/${run.id}` : `/github/jobs/${job}`;
  const mayAccept = later_run === null && hasOpenRegression(matrix) && (job === null || run.source.pull > 0);
  return (
    <div className="line">
      {!isOver(run.status) && <CommandButton label="Cancel" path={`/runs/${run.id}/cancel`} />}
      {mayAccept && (
        <CommandButton
          label="Accept regressions"
          done="Asked to accept"
          path={`${path}/accept?revision=${run.revision}`}
          question="Record, in your name, that these regressions are meant?"
        />
      )}
      {can_rerun && later_run === null && (
        <CommandButton<Run>
          label="Rerun"
          done="Rerun asked for"
          path={`${path}/rerun`}
          onDone={(rerun) => job === null && navigate(`/runs/${rerun.id}`)}
        />
      )}
    </div>
  );
}

function Heading({ matrix }: { matrix: Matrix }): JSX.Element {
  const { run, later_run } = matrix;
  const mayAct = useMay("submitter");
  return (
    <>
      <div className="line">
        <Title text={`Run ${run.id} ${run.status}`}>
          Run {run.id} <span className="muted">{run.project}</span>
        </Title>
        <span className="grow" role="status">
          <StatusBadge status={run.status} />
        </span>
        {mayAct && <Actions matrix={matrix} />}
      </div>
      <p className="byline">
        <Origin source={run.source} />
        {run.base && (
          <span>
            against {run.base.baseline || <CommitLink repository={run.source.repository} commit={run.base.commit} />}
          </span>
        )}
        <span>
          by {run.submitted_by}, <Ago time={run.created_at} />
        </span>
        <span>{duration(run.seconds)}</span>
        {run.gpu_seconds && totalOf(run.gpu_seconds) > 0 && (
          <span>
            GPU time <GpuTime seconds={run.gpu_seconds} />
          </span>
        )}
        {run.rerun_of !== null && (
          <span>
            reruns <OuterLink href={`/runs/${run.rerun_of}`}>run {run.rerun_of}</OuterLink>
          </span>
        )}
        {run.accepted_by && (
          <span>
            {hasOpenRegression(matrix) && "only some "}regressions accepted by {run.accepted_by}
          </span>
        )}
      </p>
      {later_run !== null && (
        <p className="notice active">
          This was run again as <OuterLink href={`/runs/${later_run}`}>run {later_run}</OuterLink>.
        </p>
      )}
    </>
  );
}

function Results({ matrix }: { matrix: Matrix }): JSX.Element {
  const { run, cells } = matrix;
  return (
    <>
      {run.status === "incomplete" && <p className="notice doubtful">Incomplete: {run.reason}</p>}
      {run.status === "running" && run.first_failure && (
        <p className="notice bad">Failed so far: {run.first_failure}</p>
      )}
      <Problems run={run} cells={cells} />
      {run.waiting.length > 0 && (
        <Card title="Why cells wait">
          <ul className="rows">
            {run.waiting.map(({ cells, reason }) => (
              <li key={reason}>
                <strong>{count(cells, "cell")}:</strong> {reason}
              </li>
            ))}
          </ul>
        </Card>
      )}
      <Card title="Matrix" aside={<TallyLine tally={run.tally} />}>
        <MatrixTable run={run.id} cells={cells} needs={matrix.needs} />
        <MatrixNotes matrix={matrix} />
      </Card>
      <QuarantinedTests matrix={matrix} />
      <FlakyTests matrix={matrix} />
      {run.untested && <NotTested untested={run.untested} />}
      {run.notices.length > 0 && (
        <Card title="Notices">
          <Paged items={run.notices} size={3} noun="notices">
            {(shown) => (
              <ul className="rows">
                {shown.map((notice) => (
                  <li key={notice}>{notice}</li>
                ))}
              </ul>
            )}
          </Paged>
        </Card>
      )}
    </>
  );
}

export function RunView({ id, tab = "", chosen }: { id: string; tab?: string; chosen?: string }): JSX.Element {
  const query = useMatrix(encodeURIComponent(id));
  return (
    <>
      {!query.data && <Title text={`Run ${id}`} />}
      <Loaded query={query}>
        {(matrix) => (
          <>
            <Heading matrix={matrix} />
            <nav className="tabs underlined" aria-label="Run">
              {Object.entries(TABS).map(([name, label]) => (
                <Link
                  key={name}
                  href={`/runs/${id}${name && "/"}${name}`}
                  aria-current={name === tab ? "page" : undefined}
                >
                  {label}
                </Link>
              ))}
            </nav>
            {tab === "timeline" ? (
              <Timeline run={matrix.run} />
            ) : tab === "performance" ? (
              <Performance run={matrix.run} chosen={chosen} />
            ) : (
              <Results matrix={matrix} />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
