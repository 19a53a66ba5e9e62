import { expect } from "@playwright/test";

import { card, env, expectAccessible, fact, photograph, signIn, test } from "./support";

const run = `/runs/${env.RUN}`;

async function cellOf(page) {
  const { cells } = await (await page.request.get(`/api/v1${run}/matrix`)).json();
  return `${run}/cells/${cells.find((cell) => cell.op === "softmax" && cell.status === "failed").id}`;
}

const LOOKS = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  phone: { colorScheme: "light", viewport: { width: 390, height: 800 } },
};

for (const [look, settings] of Object.entries(LOOKS)) {
  test.describe(look, () => {
    test.use(settings);
    test("every view says what it should, is accessible, and fits the screen", async ({ page }) => {
      const check = async (name, path, text) => {
        await page.goto(path);
        await expect(page.getByText(text).first()).toBeVisible();
        await expect(page.getByText("Loading…")).toHaveCount(0);
        await photograph(page, `${name}-${look}`);
        await expectAccessible(page);
        expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth), name).toBeLessThanOrEqual(
          0,
        );
      };
      await check("sign-in", "/", "Token");
      await signIn(page);
      await check("runs", "/", "#482");
      await check("commits", "/commits", env.BROKEN_AT);
      await check("run", run, "only when N is not a multiple of 32");
      await check("cell", await cellOf(page), "32 → 96 registers, now spills");
      await check("performance", `${run}/performance`, "+7.4% (+6.6% to +8.2%)");
      await expect(page.getByText(/700 MB of inputs and outputs.*Memory-bound/)).toBeVisible();
      await check("timeline", `${run}/timeline`, "hopper-1 cuda:0");
      await check(
        "history",
        "/history?op=matmul&dtype=float16&benchmark=M%3D4096%2CN%3D4096",
        "driver 580.95 -> 590.44",
      );
      await check("flaky", "/flaky", "No test is quarantined.");
      await check("fleet", "/fleet", "AMD Instinct MI300X");
      await check("missing", "/runs/99999", "there is no run 99999");
    });
  });
}

test("a red run says what broke, where, whose fault it is, and how to see it again", async ({ page }) => {
  await signIn(page, run);
  const problems = page.getByRole("listitem").filter({ has: page.getByRole("heading") });
  await expect(problems.getByRole("heading")).toHaveText(["attention", "softmax", "rope"]);
  await expect(problems.nth(1)).toContainText(
    /new with this change.*4 cells: float16, bfloat16 on NVIDIA H100 \(sm_90\), NVIDIA L40S/,
  );
  await expect(problems.nth(1)).toContainText("fleetctl repro g1:5f3a09c2:M=1,N=33 --op=softmax --dtype=float16");
  await expect(problems.nth(2)).toContainText("the base fails too");
});

test("GPU time is told for a run and a cell, and a slowdown by its kernel", async ({ page }) => {
  await signIn(page, run);
  await expect(page.locator(".byline")).toContainText("GPU time 2.2 min (start-up 36 s, compiling 24 s, waiting 12 s");
  await page.goto(await cellOf(page));
  await expect(fact(page, "GPU time")).toHaveText(
    "1.1 s (start-up 0.3 s, compiling 0.2 s, waiting 0.1 s, kernels 0.5 s)",
  );
  await page.goto(`${run}/performance`);
  await expect(card(page, "Kernels").getByRole("row").last()).toHaveText(
    /attention_forward390 µs418 µs90 → 255 registers/,
  );
  await page.getByRole("row").filter({ hasText: "inconclusive" }).getByRole("link").click();
  await expect(fact(page, "Why")).toHaveText("a process lay far from the others and was left out");
});

test("filters live in the URL, and a grid is walked by keyboard to the commit that broke an op", async ({ page }) => {
  await signIn(page);
  await page.getByLabel("Pull request").pressSequentially("#482");
  await expect(page).toHaveURL("/?pull=482");
  await page.reload();
  await expect(page.getByRole("rowheader")).toHaveText([`Run ${env.RUN}`]);
  await page.getByLabel("Status").selectOption("passed");
  await expect(page.getByText("No run matches")).toBeVisible();

  await page.getByRole("link", { name: "Commits" }).click();
  await page.getByRole("group", { name: /Ops by commit/ }).focus();
  for (let step = 0; step < 4; ++step) await page.keyboard.press("ArrowRight");
  await expect(page.getByRole("link", { name: `rope at ${env.BROKEN_AT}: failed, new` })).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(page.getByText(`Red on main since ${env.BROKEN_AT}`)).toBeVisible();
  await expect(page.getByRole("link", { name: env.BROKEN_AT }).first()).toHaveAttribute(
    "href",
    new RegExp(`^https://github.com/example/kernels/commit/${env.BROKEN_AT}`),
  );
});

test("the theme is kept, and an outage is said and outlived", async ({ page }) => {
  await signIn(page, run);
  await page.getByRole("button", { name: "Use the dark theme" }).click();
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  await expect(page.getByRole("heading", { name: "Matrix" })).toBeVisible();
  await page.route("**/api/**", (route) => route.abort());
  await expect(page.getByRole("alert")).toContainText("This may be out of date: the coordinator cannot be reached");
  await page.unrouteAll();
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a static report shows the run from one file", async ({ page }) => {
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(`file://${env.REPORT}`);
  await page.getByRole("link", { name: "softmax", exact: true }).click();
  await expect(page.getByRole("log")).toHaveText("block = 32, warps = 4");
  await expectAccessible(page);
  await page.goBack();
  await page.getByRole("link", { name: "See the timings" }).click();
  await expect(page.getByRole("img", { name: "Distributions of the samples" })).toBeVisible();
  await page.getByRole("link", { name: "Timeline" }).click();
  await expect(page.getByText("hopper-1 cuda:0")).toBeVisible();
  expect(requests).toEqual([`file://${env.REPORT}`]);
});
