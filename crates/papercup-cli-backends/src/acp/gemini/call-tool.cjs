#!/usr/bin/env node
// Calls the MCP tool that is named in the argument, with the JSON on standard input.
const http = require("node:http");
const { json, text } = require("node:stream/consumers");
const { url, authorization } = require("./server.json");

async function main() {
  const params = { name: process.argv[2], arguments: await json(process.stdin) };
  const headers = {
    authorization,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-protocol-version": "2025-06-18",
  };
  // An agent of its own uses no proxy, and waits for as long as the user takes to approve.
  const options = { method: "POST", headers, agent: new http.Agent() };
  const response = await new Promise((resolve, reject) => {
    const request = http.request(url, options, resolve).on("error", reject);
    request.end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
  });
  const body = await text(response);
  const event = body.split("\n").findLast((line) => line.startsWith("data: {"));
  if (!event) throw new Error(`papercup answered ${response.statusCode}: ${body}`);
  const { result, error } = JSON.parse(event.slice("data: ".length));
  if (error) throw new Error(error.message);
  process.stdout.write(result.content[0].text);
  process.exitCode = result.isError ? 1 : 0;
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
