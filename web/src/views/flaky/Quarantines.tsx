import { useMutation } from "@tanstack/react-query";
import { useId, type JSX } from "react";

import { send, withQuery } from "../../api/client";
import { queries, useApi, useMay } from "../../api/queries";
import type { AddedQuarantine, Reply } from "../../api/types";
import { unique } from "../../model/collections";
import { count, day } from "../../model/format";
import { CommandButton } from "../../parts/controls";
import { Card, Table } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/Loaded";

interface Props {
  project: string;
  /** Those that the project's runs have come from. */
  repositories: string[];
  /** The names to suggest. */
  flaky: string[];
}

function QuarantineForm({ project, repositories, flaky }: Props): JSX.Element {
  const suggestions = useId();
  const add = useMutation({
    mutationFn: (form: HTMLFormElement) => {
      const fields = Object.fromEntries(new FormData(form));
      return send<AddedQuarantine>("POST", "/test-quarantines", { ...fields, project, days: Number(fields.days) });
    },
    onSuccess: (_, form) => {
      form.reset();
      void queries.invalidateQueries();
    },
  });
  return (
    <form
      className="filters"
      aria-label="Quarantine a test"
      onSubmit={(event) => {
        event.preventDefault();
        add.mutate(event.currentTarget);
      }}
    >
      <label className="field">
        <span>Test or glob</span>
        <input name="test" list={suggestions} required />
      </label>
      <datalist id={suggestions}>
        {unique(flaky).map((test) => (
          <option key={test} value={test} />
        ))}
      </datalist>
      <label className="field">
        <span>Owner</span>
        <input name="owner" required />
      </label>
      <label className="field">
        <span>Reason</span>
        <input name="reason" required />
      </label>
      <label className="field">
        <span>Days in force</span>
        <input name="days" type="number" min={1} max={90} defaultValue={14} required />
      </label>
      {repositories.length > 0 && (
        <label className="field">
          <span>Repository</span>
          <select name="repository">
            {repositories.map((repository) => (
              <option key={repository}>{repository}</option>
            ))}
          </select>
        </label>
      )}
      <button disabled={add.isPending}>Quarantine</button>
      {add.data && <span role="status">It matches {count(add.data.matches, "known test")}.</span>}
      {add.error && (
        <span className="bad" role="alert">
          {add.error.message}
        </span>
      )}
    </form>
  );
}

export function Quarantines(props: Props): JSX.Element {
  const { project } = props;
  const mayAct = useMay("submitter");
  const columns = ["Test", "Owner", "Reason", "Until", ...(mayAct ? ["Action"] : [])];
  return (
    <Card
      title="Quarantines"
      aside={<span className="muted">These tests still run, and their failures block nothing.</span>}
    >
      <Loaded query={useApi<Reply<"/test-quarantines">>(withQuery("/test-quarantines", { project }))}>
        {({ quarantines }) =>
          quarantines.length === 0 ? (
            <Empty title="No test is quarantined." />
          ) : (
            <Table label="Quarantines" columns={columns}>
              {quarantines.map(({ id, test, owner, reason, expires_at, is_expired }) => (
                <tr key={id}>
                  <th scope="row">
                    <code>{test}</code>
                  </th>
                  <td>{owner}</td>
                  <td>{reason}</td>
                  <td>
                    {day(expires_at)} {is_expired && <span className="badge bad">expired</span>}
                  </td>
                  {mayAct && (
                    <td>
                      <CommandButton
                        label={is_expired ? "Remove" : "Lift"}
                        method="DELETE"
                        path={withQuery(`/test-quarantines/${id}`, { project })}
                        question={is_expired ? undefined : `Let failures of ${test} block again?`}
                      />
                    </td>
                  )}
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
      {mayAct && <QuarantineForm {...props} />}
    </Card>
  );
}
