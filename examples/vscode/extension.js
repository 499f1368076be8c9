// Tells VS Code to run `tensorpeek gdb -i=dap` for a configuration whose type is "tensorpeek".
const vscode = require("vscode");

function createDebugAdapterDescriptor(session) {
  const { tensorpeek = "tensorpeek", gdb } = session.configuration;
  const env = gdb ? { TENSORPEEK_GDB: gdb } : {};
  return new vscode.DebugAdapterExecutable(tensorpeek, ["gdb", "-q", "-i=dap"], { env });
}

// gdb gives each scope the current line, and VS Code knows a scope by its name and line. So after
// every step it would fold Locals, and highlight no value as changed.
function onDidSendMessage(message) {
  if (message.command === "scopes") {
    for (const scope of message.body?.scopes ?? []) delete scope.line;
  }
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("tensorpeek", { createDebugAdapterDescriptor }),
    vscode.debug.registerDebugAdapterTrackerFactory("tensorpeek", {
      createDebugAdapterTracker: () => ({ onDidSendMessage }),
    }),
  );
};
