import { served, sleep } from "./api.js";

const POLL_MS = 1000;

/** Reports "warming" or "unreachable" until the server is "ready" for a call, even with a tool away. */
export async function waitUntilReady(report) {
  for (;;) {
    const readiness = await fetch(served("/readyz?tools=false"), { cache: "no-store" }).then(
      (response) => (response.ok ? "ready" : "warming"),
      () => "unreachable",
    );
    report(readiness);
    if (readiness === "ready") return;
    await sleep(POLL_MS);
  }
}
