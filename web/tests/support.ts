import { execFileSync } from "node:child_process";

import { expect, test as base } from "@playwright/test";
import axe from "axe-core";

export const env = process.env;

/** Every test fails on a script error, a breach of the content security policy, or a request to anywhere else. */
export const test = base.extend({
  page: async ({ page }, run) => {
    const mishaps = [];
    page.on("pageerror", (error) => mishaps.push(error.message));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted/.test(message.text()) && mishaps.push(message.text()),
    );
    page.on(
      "request",
      (request) =>
        request.url().startsWith(env.FLEET_URL) || request.isNavigationRequest() || mishaps.push(request.url()),
    );
    page.on("dialog", (dialog) => (dialog.type() === "confirm" || mishaps.push(dialog.message())) && dialog.accept());
    await run(page);
    expect(mishaps).toEqual([]);
  },
});

export const fleetctl = (...words) =>
  JSON.parse(execFileSync(env.FLEETCTL, [...words, "--json"], { encoding: "utf8", stdio: "pipe" }));

export async function signIn(page, path = "/", token = env.FLEET_TOKEN) {
  await page.goto(path);
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("button", { name: "Sign out" })).toBeVisible();
}

export async function expectAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
  expect(violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual([]);
}

export const card = (page, name) =>
  page.locator("section").filter({ has: page.getByRole("heading", { name, exact: true }) });

export const fact = (page, name) => page.locator(`dt:text-is("${name}") + dd`);

export async function photograph(page, name) {
  if (env.SCREENSHOTS) await page.screenshot({ path: `${env.SCREENSHOTS}/${name}.png`, fullPage: true });
}
