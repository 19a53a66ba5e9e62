import { execFileSync } from "node:child_process";

import { expect } from "@playwright/test";

import { env, expectAccessible, fleetctl, photograph, signIn, test } from "./support";

const at = (path) => env.FLEET_URL + path;
const button = (within, name) => within.getByRole("button", { name, exact: true });
const signInAt = (page, path, token = env.FLEET_TOKEN) =>
  signIn(page, at(`/sign-in?${new URLSearchParams({ next: path })}`), token);
const expectFocusKept = (page) => expect(page.locator("main:focus-within")).toHaveCount(1);

test("signing in returns to the page, and its cookie stays under the path", async ({ page, context }) => {
  const path = at(`/runs/${env.REGRESSED}/performance?benchmark=n%3D3`);
  await page.goto(path);
  await page.getByRole("link", { name: "Sign in" }).click();
  await page.getByLabel("Token").fill(env.EXPIRED);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("the token expired on 2020-02-03");
  await page.getByLabel("Token").fill(env.FLEET_TOKEN);
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(path);
  expect((await context.cookies()).map((cookie) => cookie.path)).toEqual(["/ci/fleet/api/v1"]);
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await page.getByLabel("Status").selectOption("failed");
  await expect(page).toHaveURL(at("/?status=failed"));
  await expect(page.getByRole("rowheader")).toHaveText([`Run ${env.REGRESSED}`]);
});

test("a link signs in a tab that is open, and a used one says so", async ({ page }) => {
  await page.goto(at(`/runs/${env.QUEUED}`));
  await expect(page.getByRole("link", { name: "Sign in" })).toBeVisible();
  const { url } = fleetctl("ui", env.QUEUED, "--no-browser");
  await page.goto(url);
  await button(page, "Sign out").click();
  await expect(page.getByRole("link", { name: "Sign in" })).toBeVisible();
  await page.goto(url);
  await expect(page.getByRole("alert")).toContainText("the link has been used");
});

test("a revoked session loses its buttons", async ({ page }) => {
  await page.clock.install();
  await signInAt(page, `/runs/${env.QUEUED}`, env.REVOKED);
  await expect(button(page, "Cancel")).toBeVisible();
  execFileSync(env.COORDINATOR, ["token", "revoke", "revoked"], { env: { ...env, FLEET_HOME: env.COORDINATOR_HOME } });
  await page.clock.fastForward(10_000);
  await expect(page.getByRole("link", { name: "Sign in" })).toBeVisible();
  await expect(button(page, "Cancel")).toHaveCount(0);
});

test("a silent coordinator is reported, and errors go once it is back", async ({ page }) => {
  const alerts = page.getByRole("alert");
  const skipUntil = (check) =>
    expect(async () => {
      await page.clock.fastForward(8000);
      await check(await alerts.allTextContents());
    }).toPass({ intervals: [100], timeout: 60_000 });
  await page.clock.install();
  await signInAt(page, `/runs/${env.REGRESSED}`);
  await expect(button(page, "Rerun")).toBeVisible();
  await page.route("**/api/**", () => {});
  await button(page, "Rerun").click();
  await skipUntil((texts) =>
    expect(texts).toEqual([
      expect.stringContaining("This may be out of date: the coordinator has not answered"),
      "the coordinator has not answered for 60 s",
    ]),
  );
  await page.route("**/api/**", (route) => route.continue());
  await skipUntil((texts) => expect(texts).toEqual([]));
});

test("a second click does not land on the opposite button", async ({ page }) => {
  await signInAt(page, `/runs/${env.QUEUED}`);
  const changes = [];
  page.on("request", (request) => request.method() === "POST" && changes.push(request.url().split("/").pop()));
  const clickTwice = async (first, opposite) => {
    await page.evaluate((label) => {
      new MutationObserver((_, observer) => {
        const found = [...document.querySelectorAll("button")].find((each) => each.textContent === label);
        if (found) observer.disconnect();
        found?.click();
      }).observe(document.body, { subtree: true, childList: true, characterData: true });
    }, opposite);
    await button(page, first).last().click();
    await expect(button(page, opposite)).toBeEnabled();
  };
  await clickTwice("Cancel", "Rerun");
  await page.getByRole("link", { name: "Fleet", exact: true }).click();
  await clickTwice("Drain", "Resume");
  expect(changes).toEqual(["cancel", "drain?pool=default"]);
});

test("a chosen benchmark comes into view, and accepting keeps the focus", async ({ page }) => {
  await signInAt(page, `/runs/${env.REGRESSED}/performance`);
  for (let step = 0; step < 2; ++step) await page.getByRole("button", { name: /Show more/ }).click();
  await page.getByRole("link", { name: "f float32 n=1", exact: true }).click();
  await expect(page.getByRole("heading", { name: "f float32 n=1 on" })).toBeInViewport();
  await button(page, "Accept regressions").press("Enter");
  await expect(page.getByRole("button", { name: /accept/i })).toHaveCount(0);
  await expectFocusKept(page);
});

test("a phone shows each card's health, also where its agent has gone", async ({ page }) => {
  await page.setViewportSize({ width: 390, height: 800 });
  await signInAt(page, "/fleet");
  const ailing = page.getByRole("row").filter({ hasText: "Xid 79 on ailing" });
  await expect(ailing).toContainText("no usable device");
  await expectAccessible(page);
  await photograph(page, "quarantines-phone");
  const agents = page.getByRole("group", { name: "Agents" });
  expect(await agents.evaluate((frame) => frame.scrollWidth - frame.clientWidth)).toBe(0);

  const questions = [];
  page.on("dialog", (dialog) => questions.push(dialog.message()));
  for (const card of [page.getByRole("listitem").filter({ hasText: "Xid 79 on pod" }), ailing]) {
    await expect(button(card, "Release")).toBeEnabled();
    await button(card, "Release").press("Enter");
    await expect(card).toHaveCount(0);
    await expectFocusKept(page);
  }
  expect(questions).toEqual(["Give cuda:0 of pod work again?", "Give cuda:0 of ailing work again?"]);
});
