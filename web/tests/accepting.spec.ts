import { expect } from "@playwright/test";

import { env, signIn, test } from "./support";

test("a token for one project accepts its pull request's tip, and is told why no other run", async ({ page }) => {
  const accept = page.getByRole("button", { name: "Accept regressions" });
  await signIn(page, `/runs/${env.EARLIER}`, env.TOKEN);
  await accept.click();
  await expect(page.getByRole("alert")).toContainText(`run ${env.TIP} has taken this one's place`);
  await page.goto(`/runs/${env.CLOSED}`);
  await accept.click();
  await expect(page.getByRole("alert")).toHaveText("its pull request is closed");
  await page.goto(`/runs/${env.TIP}`);
  await accept.click();
  await expect(page.getByRole("status").first()).toHaveText("passed");
});
