import { defineConfig } from "@playwright/test";

// tests/web/browser.py starts these, with a coordinator and the variables that they read.
export default defineConfig({
  outputDir: `${process.env.SCRATCH}/playwright`,
  reporter: "list",
  workers: 1,
  timeout: 300_000,
  expect: { timeout: 60_000 },
  use: {
    baseURL: process.env.FLEET_URL,
    actionTimeout: 60_000,
    viewport: { width: 1280, height: 800 },
    launchOptions: {
      executablePath: process.env.CHROMIUM,
      args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    },
  },
});
