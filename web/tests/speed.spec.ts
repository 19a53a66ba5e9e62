// Part of tests/benchmarks/dashboard_speed.py. It prints times, and holds them to nothing.
import { env, signIn, test } from "./support";

test("from navigation until a run's matrix is painted and the page is idle", async ({ page }) => {
  await signIn(page, "/fleet");
  await page.addInitScript(() => {
    window.interactive = new Promise((resolve) => {
      const look = () =>
        document.querySelector(".tile") ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
      look();
    });
  });
  for (let round = 0; round < 5; ++round) {
    for (const run of env.RUNS.split(",")) {
      await page.goto("about:blank");
      await page.goto(`/runs/${run}`);
      console.log(`run ${run} took ${await page.evaluate(() => window.interactive)}`);
    }
  }
});
