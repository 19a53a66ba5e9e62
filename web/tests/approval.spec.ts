import { expect } from "@playwright/test";

import { env, expectAccessible, signIn, test } from "./support";

test("approving a fork's commit starts its run", async ({ page }) => {
  await signIn(page);
  const waiting = page.getByRole("listitem").filter({ hasText: env.COMMIT });
  await expect(waiting).toBeVisible();
  await expectAccessible(page);
  await waiting.getByRole("button", { name: "Approve" }).click();
  await expect(page.getByRole("row").filter({ hasText: env.COMMIT.slice(0, 7) })).toContainText("queued");
  await expect(waiting).toBeHidden();
});
