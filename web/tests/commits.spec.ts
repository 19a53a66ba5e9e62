import { expect, test } from "@playwright/test";

import { commitsOf } from "../src/model/matrix";

/** Takes runs and gives statuses from the oldest on. */
function statusesOf(...runs) {
  const listed = runs.map(([commit, status, more], id) => ({
    id,
    commit,
    rerun_of: null,
    narrowing: "",
    ops: { a: status },
    ...more,
  }));
  return commitsOf(listed.reverse())
    .map((commit) => commit.ops.get("a").status)
    .reverse();
}

test("a narrowed pass ends only a failure of its own kind", () => {
  const quick = { narrowing: "quick" };
  expect(statusesOf(["1", "failed"], ["2", "passed", quick], ["3", "passed"])).toEqual([
    "failed",
    "not_tested",
    "passed",
  ]);
  expect(statusesOf(["1", "failed", quick], ["2", "passed", quick])).toEqual(["failed", "passed"]);
});

test("only a rerun that passes ends a failure", () => {
  expect(statusesOf(["1", "failed"], ["1", "cancelled", { rerun_of: 0 }])).toEqual(["failed"]);
  expect(statusesOf(["1", "failed"], ["1", "error", { rerun_of: 0 }], ["1", "passed", { rerun_of: 1 }])).toEqual([
    "passed",
  ]);
});
