/** "Confirm by running": the only thing here that runs the user's code. */

import { execFile } from "node:child_process";
import * as path from "node:path";
import * as vscode from "vscode";
import { chosenPython, usualPython, type Launcher } from "./python";

/** A finding, as the server's diagnostics and the JSON of `verify` both name it. */
export interface Finding {
  code: string | null;
  filename: string;
  cell?: number | null;
  location: { row: number; column: number };
}

interface Verdict extends Finding {
  verdict: string;
  reason: string;
  evidence: string | null;
  reproducer: string | null;
}

export const confirmActions: vscode.CodeActionProvider = {
  provideCodeActions(_document, _range, context) {
    if (!vscode.workspace.isTrusted) return [];
    return context.diagnostics.flatMap((diagnostic) => {
      const { source, code, data } = diagnostic as vscode.Diagnostic & { data?: Omit<Finding, "code"> };
      const value = String(typeof code === "object" ? code.value : code);
      if (source !== "jaxstatic-lint" || !data || value === "JXS901") return [];
      const title = `Confirm by running (${value} in ${path.basename(data.filename)})`;
      const action = new vscode.CodeAction(title, vscode.CodeActionKind.QuickFix);
      action.command = { title, command: "jaxstatic-lint.confirm", arguments: [{ ...data, code: value }] };
      return action;
    });
  },
};

export async function confirm(
  finding: Finding,
  launcher: Launcher,
  log: vscode.LogOutputChannel,
): Promise<void> {
  if (!vscode.workspace.isTrusted || !(await saveFirst())) return;
  const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.file(finding.filename))?.uri;
  const cwd = folder?.fsPath ?? path.dirname(finding.filename);
  const python = (await chosenPython(folder)) ?? usualPython(folder) ?? launcher.python;
  const args = [...launcher.args, "verify", finding.filename, "--python", python, "--output-format", "json"];
  const title = plain(`Running ${path.basename(finding.filename)}`);
  const run = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title, cancellable: true },
    (_progress, token) => execute(launcher.python, args, cwd, token),
  );
  if (!run) return;
  if (run.stderr) log.info(run.stderr);

  let verdicts: Verdict[];
  try {
    verdicts = JSON.parse(run.stdout) as Verdict[];
  } catch {
    return tell(`${finding.code} could not be confirmed: ${run.stderr.trim().split("\n").at(-1)}`, false);
  }
  const found = verdicts.find(
    ({ code, filename, cell, location }) =>
      code === finding.code &&
      path.relative(path.resolve(cwd, filename), finding.filename) === "" &&
      (cell ?? null) === (finding.cell ?? null) &&
      location.row === finding.location.row &&
      location.column === finding.location.column,
  );
  if (!found)
    return tell(`The saved file has no ${finding.code} at that place. Ask again where it is now.`, false);
  const summary = `${found.code} ${found.verdict}${found.evidence ? ` (${found.evidence})` : ""}: ${found.reason}`;
  log.info(found.reproducer ? `${summary}\nReproduce with:\n${found.reproducer}` : summary);
  return tell(summary, found.verdict === "confirmed");
}

/** `verify` reads the disk, so it would judge other code than the user sees. */
async function saveFirst(): Promise<boolean> {
  const { textDocuments, notebookDocuments } = vscode.workspace;
  const sources = textDocuments.filter(
    ({ languageId, uri }) => languageId === "python" && uri.scheme === "file",
  );
  const unsaved = [...sources, ...notebookDocuments].filter(
    ({ isDirty, isUntitled }) => isDirty && !isUntitled,
  );
  if (!unsaved.length) return true;
  const names = unsaved.map(({ uri }) => path.basename(uri.fsPath)).join(", ");
  const answer = await vscode.window.showInformationMessage(
    plain(`Only saved code is run. Save ${names}?`),
    "Save and run",
  );
  return (
    answer !== undefined && (await Promise.all(unsaved.map((document) => document.save()))).every(Boolean)
  );
}

/** Gives undefined if the user cancels. `verify` ends the program when it is itself ended. */
function execute(command: string, args: string[], cwd: string, token: vscode.CancellationToken) {
  return new Promise<{ stdout: string; stderr: string } | undefined>((resolve) => {
    const child = execFile(command, args, { cwd, maxBuffer: Infinity }, (error, stdout, stderr) => {
      resolve(
        token.isCancellationRequested
          ? undefined
          : { stdout, stderr: stderr || (stdout ? "" : (error?.message ?? "")) },
      );
    });
    token.onCancellationRequested(() => child.kill());
  });
}

async function tell(message: string, isConfirmed: boolean): Promise<void> {
  const show = isConfirmed ? vscode.window.showInformationMessage : vscode.window.showWarningMessage;
  if (await show(plain(message), "Show the log"))
    await vscode.commands.executeCommand("jaxstatic-lint.showLog");
}

/** Notifications turn `[text](target)` into a link, and the program's own text must stay text. */
function plain(text: string): string {
  return text.replaceAll("](", "] (");
}
