import { expect } from "@playwright/test";

import { card, env, expectAccessible, photograph, signIn, test } from "./support";

test("a run shows what failed in quarantine, and a failed test its age, output and command", async ({ page }) => {
  await signIn(page, `/runs/${env.RUN}`);
  const spared = card(page, "Failed in quarantine");
  await expect(spared).toContainText(/t.py::spared.*Quarantined by kernels team until \d{4}-\d\d-\d\d/);
  await expect(spared).toContainText(env.MARKUP);
  await expectAccessible(page);
  await page.getByRole("link", { name: "unit", exact: true }).click();
  await expect(page.locator("summary")).toHaveText([/failed.*sum.*new/, /quarantined.*kernels team/, /passed/]);
  await page.locator("summary").first().click();
  await expect(page.locator("details pre")).toHaveText(`said ${env.MARKUP}`);
  await expect(page.locator("details .command code")).toContainText("--arch=sm_90 '--test=t.py::sum[a b]'");
  await photograph(page, "failed-test-light");
  await expectAccessible(page);
});

test("a run shows what was not tested", async ({ page }) => {
  await signIn(page, `/runs/${env.RUN}`);
  await expect(card(page, "Not tested")).toContainText(/3 tests ran on no card.*t.py::gated.*forgotten_test.py/);
  await photograph(page, "gaps-light");
});

test("a flaky test is quarantined, and the quarantine lifted", async ({ page }) => {
  await signIn(page, "/flaky");
  const rate = card(page, "Flake rates").getByRole("row", { name: /shaky/ });
  await expect(rate).toContainText(/unit.*sm_90.*50%.*1 of 2/);
  await page.getByLabel("Test or glob").fill("*");
  await page.getByLabel("Owner").fill("compiler team");
  await page.getByLabel("Reason").fill("times out");
  await page.getByRole("button", { name: "Quarantine" }).click();
  await expect(page.getByRole("alert")).toContainText("whole suites");
  await page.getByLabel("Test or glob").fill("t.py::shak?");
  await page.keyboard.press("Enter");
  await expect(page.getByText("It matches 1 known test.")).toBeVisible();
  await expect(rate).toContainText("Quarantined by compiler team");
  await photograph(page, "quarantines-light");
  await expectAccessible(page);
  await card(page, "Quarantines").getByRole("row", { name: /shak/ }).getByRole("button", { name: "Lift" }).click();
  await expect(card(page, "Quarantines").getByRole("rowheader")).toHaveText(["t.py::spared"]);
  await expect(rate).not.toContainText("Quarantined");
});

test("a reader only looks", async ({ page }) => {
  await signIn(page, "/flaky", env.VIEWER);
  await expect(card(page, "Quarantines")).toContainText(env.MARKUP);
  await expect(card(page, "Quarantines").getByRole("button")).toHaveCount(0);
});
