// Writes, into the folder that is named, the files that the coordinator serves and the page that a static report fills.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { argv } from "node:process";

import { buildSync } from "esbuild";

const folder = argv[2];
const [script, style] = buildSync({
  entryPoints: { app: "src/main.tsx" },
  outdir: folder,
  bundle: true,
  minify: true,
  target: "es2022",
  define: { "process.env.NODE_ENV": '"production"' },
  write: false,
}).outputFiles.map((file) => file.text);

// These would keep an inline script from ending where it should.
if (/<!--|<\/script/i.test(script)) throw new Error("the script cannot stand inside a page");

const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
const page = (head, tail) =>
  readFileSync("src/page.html", "utf8")
    .replace("<!-- tail -->", () => tail)
    .replace("<!-- head -->", () => head);
const policy = `default-src 'none'; script-src ${hash(script)}; style-src ${hash(style)}; base-uri 'none'`;
const files = {
  "app.js": script,
  "app.css": style,
  "icon.svg": readFileSync("src/icon.svg"),
  "index.html": page(
    '<link rel="icon" href="@TOP@assets/icon.svg"><link rel="stylesheet" href="@TOP@assets/app.css">',
    '<script src="@TOP@assets/app.js"></script>',
  ),
  "report.html": page(
    `<meta http-equiv="Content-Security-Policy" content="${policy}"><style>${style}</style>`,
    `<script type="application/json" id="replies">@REPLIES@</script><script>${script}</script>`,
  ),
};
mkdirSync(folder, { recursive: true });
for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
