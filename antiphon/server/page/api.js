// Requests to the server, with the key or token that it asks for.

/** Where the credential comes from. `renew` is told why the last was refused, and resolves to whether there is a new one. */
export const access = { credential: () => null, renew: async () => false };

/** The address of one of the server's paths, under whatever prefix it is served. */
export const served = (path) => new URL(`..${path}`, import.meta.url).href;

export const UNREACHABLE = "The server cannot be reached.";

/** Like fetch, but it throws an error whose message is meant for the user. A `quiet` request asks for no key. */
export async function api(path, { json, quiet, timeout, ...options } = {}) {
  for (;;) {
    const [headers, sent] = [new Headers(options.headers), access.credential()];
    if (sent) headers.set("Authorization", `Bearer ${sent}`);
    if (json) headers.set("Content-Type", "application/json");
    const signal = timeout ? AbortSignal.timeout(timeout) : options.signal;
    const response = await fetch(served(path), { body: json && JSON.stringify(json), ...options, headers, signal }).catch((cause) => {
      throw new Error(UNREACHABLE, { cause });
    });
    if (response.ok) return response;
    const { message = `The server answered ${response.status}.`, ...details } = (await response.json().catch(() => null))?.error ?? {};
    const needsKey = response.status === 401 || (response.status === 403 && sent?.startsWith("ek_"));
    if (needsKey && !quiet && (sent !== access.credential() || (await access.renew(sent && message)))) continue;
    throw Object.assign(new Error(response.status === 401 && !sent ? "This server needs its key." : message), details, { status: response.status });
  }
}

export const read = async (path, options) => (await api(path, options)).json();
export const callPath = (id) => `/v1/calls/${encodeURIComponent(id)}`;
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
