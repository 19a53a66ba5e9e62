import { expect } from "@playwright/test";

import { env, expectAccessible, photograph, signIn, test } from "./support";

test("a graded suite has a table by kernel, and says what its tests miss", async ({ page }) => {
  await signIn(page, `/runs/${env.RUN}`);
  await page.getByText("Graded:").getByRole("link", { name: "unit on cpu" }).click();
  const row = page.getByRole("group", { name: "Grades by kernel" }).getByRole("row", { name: /kernels:f/ });
  await expect(row.getByRole("cell")).toHaveText(["1", ...[1, 1, 1, 0, 0, 0, 1].map((noticed) => `${noticed} of 1`)]);
  await expect(page.getByText("It misses: 1% scale, 10% scale, Lower precision.")).toBeVisible();
  await expect(page.getByText("It launches nothing.")).toBeVisible();
  await expect(page.getByText("kernels:g No passing test launches this kernel.")).toBeVisible();
  await photograph(page, "grade-light");
  await expectAccessible(page);
});
