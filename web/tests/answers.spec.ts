import { expect } from "@playwright/test";

import { env, expectAccessible, signIn, test } from "./support";

const rowOf = (page, name) => page.getByRole("row").filter({ has: page.getByRole("rowheader", { name, exact: true }) });

test("the grid says since when an op is red", async ({ page }) => {
  const since = rowOf(page, "a").getByRole("cell").first();
  await signIn(page, `/commits?project=${env.SHARED}`);
  await expect(since).toHaveText("A or earlier");
  await page.getByLabel("Repository").selectOption("example/two");
  await expect(since).toHaveText(/^D .* ago$/);
  await page.getByLabel("Project").selectOption(env.CANCELLED);
  await expect(page.getByRole("link", { name: "a at C: failed, new" })).toBeVisible();
  await expect(since).toHaveText(/^C .* ago$/);
  await page.getByLabel("Project").selectOption(env.REMOVED);
  await expect(since).toHaveText("removed");
});

test("a run says what is new, and gives each failed test its command", async ({ page }) => {
  await signIn(page, `/runs/${env.NARROW}`);
  await expect(page.locator(".problem")).toContainText(/new since the run before.*since C.*it last passed at A/);
  await page.goto(`/runs/${env.SUITE}`);
  await expect(page.getByText("2 of 3 failed tests are new")).toBeVisible();
  await expect(page.locator(".command code")).toHaveText([/--test=y$/, /--test=z$/, /--test=x$/]);
});

test("a failure's age goes by its own repository, by main before a branch, and by its kind", async ({ page }) => {
  await signIn(page);
  for (const [run, text] of [
    [env.FAILED_AGAIN, /it failed before too.*since A or earlier/],
    [env.FAILED_ANEW, /new since the run before.*since D.*it last passed at B/],
    [env.TOPIC, /it failed before too.*Red on main since C.*it last passed at B/],
    [env.CRASHED, /new since the run before.*Red on main since C/],
  ]) {
    await page.goto(`/runs/${run}`);
    await expect(page.locator(".problem")).toContainText(text);
    // The files of that one are gone.
    await expect(page.getByRole("button", { name: "Rerun" })).toHaveCount(run === env.FAILED_AGAIN ? 0 : 1);
  }
});

test("the fleet names its bottleneck, and leads to the runs that wait", async ({ page }) => {
  await signIn(page, "/fleet");
  await expect(page.getByText("The bottleneck is sm_90 in pool default.")).toBeVisible();
  await expect(page.getByRole("row").nth(1)).toContainText(/sm_90default.*310 cells/);
  const waits = page.getByRole("list", { name: "Why cells wait" });
  await expect(waits).toContainText("310 cells for sm_90 in default: a sm_90 device is about to take them");
  await expectAccessible(page);
  await waits.getByRole("link").click();
  await expect(page).toHaveURL(`/runs/${env.WAITING}`);
});

test("filters narrow each other and are undone by Back, and a long branch leaves room", async ({ page }) => {
  await signIn(page, `/?project=${env.SHARED}`);
  const table = page.getByRole("group", { name: "Runs" });
  await expect(table).toContainText("long-long");
  expect(await table.evaluate((frame) => frame.scrollWidth - frame.clientWidth)).toBe(0);
  await page.getByLabel("Repository").selectOption("example/two");
  await expect(page.getByLabel("Branch").getByRole("option")).toHaveText(["All", "main"]);
  await page.getByLabel("Pull request").pressSequentially("482");
  await page.goBack();
  await expect(page).toHaveURL(`/?project=${env.SHARED}&repository=example%2Ftwo`);
  await page.goBack();
  await expect(page.getByLabel("Branch").getByRole("option")).toHaveCount(3);
});

test("a static report says which cells it holds only in part", async ({ page }) => {
  const note = page.getByText("This report has no room");
  await page.goto(`file://${env.REPORT}#/runs/${env.WAITING}/cells/${env.LAST_CELL}`);
  await expect(note).toBeVisible();
  await page.goto(`file://${env.REPORT}#/runs/${env.WAITING}/cells/${env.FIRST_CELL}`);
  await expect(page.getByRole("heading", { name: /^op0 / })).toBeVisible();
  await expect(note).toHaveCount(0);
});
