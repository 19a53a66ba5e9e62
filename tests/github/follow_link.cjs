// Follows a link as someone who is not signed in, and prints the page once it shows the given text.
const { chromium } = require("../../web/node_modules/@playwright/test");

async function follow(link, text) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  try {
    const page = await browser.newPage();
    await page.goto(link);
    await page.getByLabel("Token").fill(process.env.FLEET_TOKEN);
    await page.keyboard.press("Enter");
    await page.getByText(text).first().waitFor();
    console.log(await page.locator("body").innerText());
  } finally {
    await browser.close();
  }
}

follow(...process.argv.slice(2));
