/** Writes the .vsix for one platform: `npm run package [-- --target darwin-arm64]`. */

import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import * as path from "node:path";
import { parseArgs } from "node:util";
import { createVSIX } from "@vscode/vsce";
import { build } from "esbuild";

const PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"];
/** VS Code's name for each platform, and uv's. */
const PLATFORMS = new Map([
  ["linux-x64", "x86_64-manylinux_2_28"],
  ["linux-arm64", "aarch64-manylinux_2_28"],
  ["alpine-x64", "x86_64-unknown-linux-musl"],
  ["alpine-arm64", "aarch64-unknown-linux-musl"],
  ["darwin-x64", "x86_64-apple-darwin"],
  ["darwin-arm64", "aarch64-apple-darwin"],
  ["win32-x64", "x86_64-pc-windows-msvc"],
  ["win32-arm64", "aarch64-pc-windows-msvc"],
]);

/** @param {string} command @param {string[]} args */
function run(command, ...args) {
  execFileSync(command, args, { stdio: "inherit" });
}

/** Unlike pip, uv resolves dependencies for another Python than its own. */
function findUv() {
  if (!spawnSync("uv", ["--version"]).error) return "uv";
  const isWindows = process.platform === "win32";
  const scripts = path.resolve("build/uv", isWindows ? "Scripts" : "bin");
  run(isWindows ? "python" : "python3", "-m", "venv", "build/uv");
  run(path.join(scripts, "python"), "-m", "pip", "install", "--quiet", "uv");
  return path.join(scripts, "uv");
}

/** Our package once, and for each Python what pyproject.toml says that the server needs. @param {string} platform */
function bundleServer(platform) {
  const uv = findUv();
  const install = ["pip", "install", "--quiet", "--link-mode", "copy", "--target"];
  run(uv, ...install, "dist/python/server", "--no-deps", "--reinstall", "../..");
  for (const version of PYTHONS) {
    const wheels = ["--python-version", version, "--python-platform", platform, "--only-binary", ":all:"];
    const needs = ["-r", "../../pyproject.toml", "--extra", "lsp"];
    const folder = `dist/python/${version}`;
    const { status, stderr } = spawnSync(uv, [...install, folder, ...wheels, ...needs], { encoding: "utf8" });
    if (status === 0) continue;
    // LibCST has no wheel for a few pairs of platform and Python, such as an Intel Mac with 3.15.
    if (!stderr.includes("No solution found")) throw new Error(stderr);
    console.warn(`${stderr}Python ${version} is left out, because its wheels are missing.`);
    fs.rmSync(folder, { recursive: true, force: true });
  }
  if (!PYTHONS.some((version) => fs.existsSync(`dist/python/${version}`))) {
    throw new Error(`No Python has the wheels for ${platform}.`);
  }
  // Scripts and direct_url.json name the packager's own folders. Tests are dead weight.
  for (const name of fs.readdirSync("dist/python", { recursive: true, encoding: "utf8" })) {
    if (["bin", "direct_url.json", "tests", "__pycache__"].includes(path.basename(name))) {
      fs.rmSync(path.join("dist/python", name), { recursive: true, force: true });
    }
  }
}

/** The licences of the npm packages that are in the bundle must go with it. @param {string[]} inputs */
function writeLicences(inputs) {
  const folders = new Set(
    inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []),
  );
  const texts = [...folders].flatMap((folder) =>
    fs
      .readdirSync(folder)
      .filter((name) => /^licen[cs]e/i.test(name))
      .map((name) => `${path.basename(folder)}\n\n${fs.readFileSync(path.join(folder, name), "utf8")}`),
  );
  fs.writeFileSync("dist/LICENSES.txt", [fs.readFileSync("../../LICENSE", "utf8"), ...texts].join("\n\n"));
}

const here = `${process.platform}-${process.arch}`;
const { target } = parseArgs({ options: { target: { type: "string", default: here } } }).values;
const platform = PLATFORMS.get(target);
if (!platform) {
  console.error(`Unknown target ${target}. The targets are ${[...PLATFORMS.keys()].join(", ")}.`);
  process.exit(2);
}

fs.rmSync("dist", { recursive: true, force: true });
bundleServer(platform);
const { metafile } = await build({
  entryPoints: ["src/extension.ts"],
  outfile: "dist/extension.js",
  bundle: true,
  platform: "node",
  target: "node20",
  external: ["vscode"],
  metafile: true,
});
writeLicences(Object.keys(metafile.inputs));
await createVSIX({
  target,
  packagePath: `jaxstatic-lint-${target}.vsix`,
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
});
