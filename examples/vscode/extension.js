// Tells VS Code to run `tensorpeek gdb -i=dap` for a configuration whose type is "tensorpeek".
const vscode = require("vscode");

function createDebugAdapterDescriptor(session) {
  const { tensorpeek = "tensorpeek", gdb } = session.configuration;
  const env = gdb ? { TENSORPEEK_GDB: gdb } : {};
  return new vscode.DebugAdapterExecutable(tensorpeek, ["gdb", "-q", "-i=dap"], { env });
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("tensorpeek", { createDebugAdapterDescriptor }),
  );
};
