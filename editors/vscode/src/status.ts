/** The status item: whether the server runs, and how much of the open file it saw. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { LanguageClient, Location } from "vscode-languageclient/node";

/** The answer to `jaxstatic-lint/coverage`, which docs/editors.md describes. */
interface Coverage {
  skipped: string | null;
  sites: number | null;
  followed: number | null;
  gaps: { location: Location; reason: string }[];
}

const DEBOUNCE_MILLISECONDS = 300;
const MOST_GAPS = 10;

export class Status implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("coverage", vscode.StatusBarAlignment.Right);
  private readonly subscriptions = [
    this.item,
    vscode.window.onDidChangeActiveTextEditor(() => this.refreshSoon()),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document.languageId === "python") this.refreshSoon();
    }),
    vscode.languages.onDidChangeDiagnostics(() => this.refreshSoon()),
  ];
  private server: LanguageClient | "starting" | "stopped" = "starting";
  private timer: NodeJS.Timeout | undefined;

  constructor() {
    this.item.name = "jaxstatic-lint";
  }

  follow(server: typeof this.server): void {
    this.server = server;
    this.refreshSoon();
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(...this.subscriptions).dispose();
  }

  private refreshSoon(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.refresh(), DEBOUNCE_MILLISECONDS);
  }

  private async refresh(): Promise<void> {
    const { server, timer } = this;
    const document = vscode.window.activeTextEditor?.document;
    if (document?.languageId !== "python") return this.item.hide();
    if (server === "starting") return this.show("$(loading~spin) JAX", "The server is starting.");
    if (server === "stopped") {
      return this.show("$(error) JAX: off", "The server is not running. Click to start it.", "restart");
    }
    const textDocument = server.code2ProtocolConverter.asTextDocumentIdentifier(document);
    const coverage = await server
      .sendRequest<Coverage | null>("jaxstatic-lint/coverage", { textDocument })
      .catch(() => null); // A project's own, older copy does not know the request.
    if (timer !== this.timer) return;
    if (coverage) this.show(...describe(coverage));
    else this.show("JAX", "The server gives no coverage for this file.");
  }

  private show(text: string, tooltip: string, command = "showLog"): void {
    Object.assign(this.item, { text, tooltip, command: `jaxstatic-lint.${command}` });
    this.item.show();
  }
}

function describe({ skipped, sites, followed, gaps }: Coverage): [text: string, tooltip: string] {
  if (skipped) return ["$(circle-slash) JAX: not checked", `This file is not checked: ${skipped}`];
  const lines = gaps.slice(0, MOST_GAPS).map(({ location, reason }) => {
    const name = path.posix.basename(vscode.Uri.parse(location.uri).path);
    return `${name}:${location.range.start.line + 1}: ${reason}`;
  });
  if (gaps.length > MOST_GAPS) lines.push(`and ${gaps.length - MOST_GAPS} more`);
  const icon = gaps.length ? "$(eye-closed)" : "$(eye)";
  if (!sites) return [`${icon} JAX: checked`, "This file is checked. It applies no transform."];
  const counts = `${followed} of ${sites} transform sites are followed to the end.`;
  return [`${icon} JAX: ${followed}/${sites}`, [counts, ...lines].join("\n")];
}
