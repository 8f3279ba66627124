import { defineConfig } from "@playwright/test";

/** This only ends a test that has failed. It is no measure of speed. */
const patience = Number(process.env.PATIENCE_SECONDS ?? 120) * 1000;

export default defineConfig({
  projects: [
    { name: "unit", testDir: "test/unit" },
    { name: "browser", testDir: "test/browser" },
    // test/hibernation runs these, because only its cluster has a bucket.
    { name: "hibernation", testDir: "test/hibernation", outputDir: "test-results/hibernation" },
    { name: "screenshots", testDir: "test/screenshots" },
  ],
  fullyParallel: true,
  workers: 2,
  forbidOnly: true,
  maxFailures: 3,
  reporter: "list",
  timeout: 3 * patience,
  expect: { timeout: patience },
  use: {
    actionTimeout: patience,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: process.env.CHROMIUM,
      // Chromium has no sandbox as root.
      chromiumSandbox: process.getuid?.() !== 0,
      args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
    },
  },
});
