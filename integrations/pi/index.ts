/** Registers web_crawl, and fetch_page to read on where it cut a page. wellread's MCP server does the work. */

import { readFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Connection, StartFailure, type ToolResult } from "./connection.ts";
import { install, installedPython } from "./install.ts";

// Written by write_tools.py, so that the tools are known before anything is installed.
const tools = JSON.parse(readFileSync(new URL("./tools.json", import.meta.url), "utf8"));

type Say = (message: string) => void;

export default function (pi: ExtensionAPI) {
  let connection: Connection | undefined;
  let connecting: Promise<unknown> = Promise.resolve();

  /** A running server other than `broken`, after installing wellread if it is missing or does not start. */
  async function open(signal: AbortSignal, say: Say, broken?: Connection): Promise<Connection> {
    signal.throwIfAborted();
    if (connection?.isOpen && connection !== broken) return connection;
    await connection?.close();
    const python = broken ? undefined : installedPython();
    try {
      if (python) return (connection = await Connection.open(python, signal));
    } catch (error) {
      if (!(error instanceof StartFailure)) throw error;
    }
    say("Installing wellread. This happens once.");
    return (connection = await Connection.open(await install(pi, signal), signal));
  }

  /** One at a time, so that calls made together share one installation and one server. */
  function connect(signal: AbortSignal, say: Say, broken?: Connection): Promise<Connection> {
    const turn = connecting.then(() => open(signal, say, broken));
    connecting = turn.catch(() => {});
    return new Promise((resolve, reject) => {
      const abort = () => reject(signal.reason);
      signal.addEventListener("abort", abort, { once: true });
      turn.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
    });
  }

  async function call(name: string, params: object, signal: AbortSignal, say: Say): Promise<ToolResult> {
    const server = await connect(signal, say);
    const result = await server.call(name, params, signal, say);
    // Some libraries load on first use, so a broken installation may start well.
    const error = result.structuredContent.error;
    if (error?.reason !== "internal_error" || !/\b(ModuleNotFound|Import)Error\b/.test(error.detail)) return result;
    return (await connect(signal, say, server)).call(name, params, signal, say);
  }

  for (const tool of tools) {
    pi.registerTool({
      name: tool.name,
      label: tool.title,
      description: tool.description,
      promptSnippet: tool.description.split(". ")[0],
      parameters: tool.inputSchema,
      outputSchema: tool.outputSchema,
      annotations: tool.annotations,
      async execute(_id, params: { url?: string }, given, onUpdate) {
        const signal = given ?? new AbortController().signal;
        const say: Say = (text) => onUpdate?.({ content: [{ type: "text", text }], details: {} });
        const { content, structuredContent, isError } = await call(tool.name, params, signal, say).catch((error) => {
          signal.throwIfAborted();
          return failure(params.url ?? "", error.message);
        });
        return { content, structuredContent, isError, details: {} };
      },
    });
  }

  pi.on("session_shutdown", () => connection?.close());
}

function failure(url: string, detail: string): ToolResult {
  const advice = "Tell the user. The next call will try again.";
  return {
    content: [{ type: "text", text: `wellread could not run: ${detail}\n${advice}` }],
    structuredContent: { ok: false, error: { url, reason: "internal_error", detail, advice } },
    isError: true,
  };
}
