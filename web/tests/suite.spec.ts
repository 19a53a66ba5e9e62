import { expect } from "@playwright/test";

import { env, expectAccessible, photograph, signIn, test } from "./support";

test("failed tests come first, and open to their trace and history", async ({ page }) => {
  await signIn(page, `/runs/${env.RUN}`);
  await page.getByRole("link", { name: "unit", exact: true }).click();
  await expect(page.locator("summary")).toHaveText([/failed.*test_sum.*assert 3 == 2/, /skipped.*needs sm_90/]);
  await page.locator("summary").first().click();
  const tiles = page.getByRole("group", { name: /History of test_a.py::test_sum/ }).getByRole("link");
  await expect(tiles).toHaveCount(2);
  await expect(tiles.last()).toHaveAccessibleName(/passed$/);
  await photograph(page, "suite-light");
  await expectAccessible(page);
});
