// How the server's names, times and amounts are put to people.
const ENDINGS = {
  caller_left: "Caller hung up",
  they_hung_up: "They hung up",
  we_hung_up: "Agent hung up",
  agent_hung_up: "Agent hung up",
  resumed: "Carried on in another call",
  error: "Something went wrong",
  upstream_failed: "The model failed",
  shutdown: "The server was stopped",
  cut: "Cut off by the server",
  time_limit: "Out of time",
  too_late: "Too late to dial",
  needs_input: "A question for you",
};
const ANSWERERS = { person: "A person", screener: "A call screener", menu: "A menu", hold: "On hold" };

const spaced = (name) => name.replaceAll("_", " ");
export const label = (name) => ENDINGS[name] ?? spaced(name).replace(/^./, (first) => first.toUpperCase());
export const facts = (...parts) => parts.filter(Boolean).join(" · ");
export const ms = (value) => `${Math.round(value).toLocaleString("en")} ms`;
export const length = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
export const money = (amount) => amount.toLocaleString([], { maximumSignificantDigits: amount < 1 ? 2 : undefined, maximumFractionDigits: 2 });

export function when(time) {
  const year = new Date(time).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return new Date(time).toLocaleString([], { weekday: "short", year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}

/** A tool's arguments, or any other JSON. */
export function listed(value, nested = false) {
  if (Array.isArray(value)) return value.map((part) => listed(part, true)).join(", ");
  if (!value || typeof value !== "object") return `${value ?? "unknown"}`;
  const parts = Object.entries(value).map(([name, part]) => `${spaced(name)}: ${listed(part, true)}`);
  return nested ? `(${parts.join(", ")})` : parts.join(" · ");
}

/** The notes among a placed call's captions, whether it is live or past. */
export const NOTES = {
  keys: ({ keys }) => `The agent pressed ${keys || "keys"}`,
  steered: ({ text }) => `You told the agent: ${text || "(words not kept)"}`,
  answerer: ({ answerer }) => ANSWERERS[answerer] ?? label(answerer),
  back_end: ({ name, session_id }) => `${name.replace(":", "")} keeps this conversation as ${session_id}`,
  joining: ({ step }) => ({ ringing: "Ringing a second person", joined: "They have joined, and the agent is quiet", left: "They have left" })[step] ?? "They did not join",
  question_closed: ({ how }) => `The question was ${how.replace("expired", "not answered in time")}`,
};
