import { expect } from "@playwright/test";

import { card, env, expectAccessible, fact, photograph, signIn, test } from "./support";

test("environments are rows, and a stage says what it needs", async ({ page }) => {
  await signIn(page, `/runs/${env.SECOND}`);
  await expect(card(page, "Matrix").getByRole("rowheader").filter({ hasText: "needs" })).toHaveText([
    "smoke@old needs wheel",
    "deploy needs smoke@old, smoke@new",
    "smoke@new needs wheel",
  ]);
  await photograph(page, "pipeline");
  await expectAccessible(page);
  await page.getByRole("link", { name: "deploy float32 on cpu: cancelled" }).click();
  await expect(fact(page, "Needs")).toHaveText(/smoke@old.*failed.*smoke@new.*passed/);
  await photograph(page, "stage");
  await expectAccessible(page);
  await fact(page, "Needs").getByRole("link", { name: "smoke@old" }).click();
  await expect(fact(page, "Environment")).toHaveText("old");
});

test("what was reused is marked, and leads to the run that tested it", async ({ page }) => {
  await signIn(page, `/runs/${env.SECOND}`);
  await expect(card(page, "Matrix")).toContainText(new RegExp(`Reused: \\d of 6 cells, from run ${env.FIRST}`));
  await page.getByRole("link", { name: "double float32 on cpu: passed, reused" }).click();
  await fact(page, "Reused").getByRole("link").click();
  await expect(page).toHaveURL(`/runs/${env.FIRST}`);
  await expect(page.getByRole("link", { name: "double float32 on cpu: passed", exact: true })).toBeVisible();
  await expect(card(page, "Matrix")).not.toContainText("Reused");
});

test("a run names its flaky tests, and a suite its reused ones", async ({ page }) => {
  await signIn(page, `/runs/${env.SECOND}`);
  await expect(card(page, "Flaky tests")).toContainText(/test_shaky.*unit float32 on cpu.*lost a race/);
  await card(page, "Flaky tests").getByRole("link").click();
  await expect(page.locator("summary")).toHaveText([/flaky.*test_shaky/]);
  await page.getByLabel("Find a test").fill("");
  await expect(page.locator("summary").last()).toContainText(`test_steady reused from run ${env.FIRST}`);
  await photograph(page, "reused-tests");
});

test("a regression that came after an acceptance blocks until it is accepted too", async ({ page }) => {
  await signIn(page, `/runs/${env.ACCEPTED}`);
  const verdict = page.getByRole("status").first();
  await expect(verdict).toHaveText("failed");
  await expect(page.locator(".problem")).toHaveText([/^(?!.*accepted).*sm_80/, /does not block: accepted by.*sm_90/]);
  await expect(page.locator(".byline")).toContainText("only some regressions accepted by admin");
  await page.getByRole("button", { name: "Accept regressions" }).click();
  await expect(verdict).toHaveText("passed");
});
