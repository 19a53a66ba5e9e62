import { spawnSync } from "node:child_process";
import { dirname } from "node:path";

import { expect } from "@playwright/test";

import { env, photograph, signIn, test } from "./support";

const problem = (page, name) => page.locator(".problem").filter({ has: page.getByRole("heading", { name }) });

function shell(command, cwd, variables = {}) {
  const PATH = `${dirname(env.FLEETCTL)}:${env.PATH}`;
  return spawnSync("sh", ["-c", `${command} --json`], { cwd, env: { ...env, PATH, ...variables }, encoding: "utf8" });
}

test("a failure that rests on earlier calls says so, and its command fails too", async ({ page }) => {
  await signIn(page, `/runs/${env.RUN}`);
  const shown = problem(page, "sized_once");
  await expect(shown).toContainText("it fails only after the cases that come before it in its cell");
  await photograph(page, "reproducing");
  const { status, stdout } = shell(await shown.locator(".command code").textContent(), env.FOLDER, { MODE: "fast" });
  expect(status).toBe(1);
  await expect(shown).toContainText(JSON.parse(stdout).cells[0].reason);
});

test("a test's command asks for the run's variable, and runs only it, from either folder", async ({ page }) => {
  await signIn(page, `/runs/${env.RUN}`);
  const shown = problem(page, "unit");
  await expect(shown).toContainText("2 of 3 failed tests are new");
  const command = await shown.locator(".command code").filter({ hasText: "test_prints" }).textContent();
  expect(shell(command, env.TOP).stderr).toContain("MODE: parameter");
  for (const place of [env.TOP, env.FOLDER]) {
    const { tests } = JSON.parse(shell(command, place, { MODE: "fast" }).stdout).cells[0];
    expect(tests).toMatchObject([{ name: "test_a.py::test_prints", status: "failed" }]);
  }
});

test("a crash shows its own frames, and takes no earlier test's output along", async ({ page }) => {
  await signIn(page, `/runs/${env.RUN}`);
  await page.getByRole("link", { name: "unit", exact: true }).click();
  for (const [name, text] of [
    ["test_prints", /It printed:\s*said before the crash/],
    ["test_crashes", /SIGSEGV.*in innermost/s],
  ]) {
    const details = page.locator("details").filter({ has: page.locator("summary", { hasText: name }) });
    await details.locator("summary").click();
    await expect(details).toContainText(text);
  }
});
