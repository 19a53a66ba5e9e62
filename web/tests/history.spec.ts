import { expect } from "@playwright/test";

import { env, signIn, test } from "./support";

test("a history is in the order of time, goes back, and leads to its own benchmark", async ({ page }) => {
  await signIn(page, `/history?project=${env.PROJECT}&branch=main`);
  await expect(page.getByText(/^Now 1(4[6-9]|5[0-4]) µs$/)).toBeVisible();
  const events = page.locator(".events li");
  await expect(events).toHaveText([
    /580 -> 590/,
    /590 -> 580/,
    /one of the 7 commits after c99, up to c106, on 1970-01-01/,
  ]);

  const across = async (commit) => (await page.getByRole("link", { name: `${commit}: ` }).boundingBox()).x;
  expect(await across("c103")).toBeGreaterThan(await across("c99"));
  expect(await across("c110")).toBeGreaterThan(await across("c103"));

  await page.getByRole("button", { name: "Earlier" }).click();
  await expect(events).toHaveText([/at c12, after c11/]);
  await expect(page.getByRole("button", { name: "Earlier" })).toBeDisabled();
  const opened = page.getByRole("heading", { name: /f float32 n=8 on/ });
  await page.getByRole("link", { name: "see its run" }).click();
  await expect(opened).toBeVisible();
  const ofStep = page.url();
  await page.goBack();
  await page.getByRole("link", { name: "c12: " }).press("Enter");
  await expect(page).toHaveURL(ofStep);
});

test("a slowdown is found once, among drivers that take turns, after a new one, and at the end", async ({ page }) => {
  const changes = page.locator(".events li").filter({ hasText: "see its run" });
  await signIn(page, `/history?project=${env.PROJECT}&branch=turns`);
  await expect(changes).toHaveText([/\+1\d.*at c12, after c11/]);
  await page.getByLabel(/^Branch/).selectOption("steps");
  await expect(changes).toHaveText([/\+2\d.*at c10, after c9/, /at c22, after c21/]);
});

test("the axis of a flat history repeats no label", async ({ page }) => {
  await signIn(page, `/history?project=${env.PROJECT}&branch=flat`);
  const labels = page.locator("svg text").filter({ hasText: "µs" });
  await expect(labels.nth(2)).toBeVisible();
  const texts = await labels.allTextContents();
  expect(texts).toEqual([...new Set(texts)]);
});

test.describe("on a phone", () => {
  test.use({ hasTouch: true, viewport: { width: 390, height: 800 } });
  test("a tap opens its own point", async ({ page }) => {
    await signIn(page, `/history?project=${env.PROJECT}&branch=steps`);
    for (const commit of ["c3", "c15"]) {
      await page.getByRole("link", { name: `${commit}: ` }).tap();
      await expect(page.locator(".byline code")).toHaveText(commit);
      await page.goBack();
    }
  });
});
