// Watches the call whose id is in the address, and lists those that are under way or to come.
import "./nav.js";
import "./sign-in.js";
import "./order.js";
import { UNREACHABLE, api, callPath, read, sleep } from "./api.js";
import { Captions } from "./captions.js";
import { address, announce, byId, element, linkTo, notice, reveal, setText } from "./dom.js";
import { headline, result } from "./result.js";
import { lookAgain, watchUnfinished } from "./unfinished.js";
import { NOTES, label, when } from "./words.js";

const RECONNECT_MS = 1000;
const CONNECTED = ["connected", "on_hold", "needs_input"];
const IDLE = { state: byId("state").textContent, hint: byId("hint").textContent };
const AWAY = `${UNREACHABLE} This is what was last known, and the page will catch up.`;

const captions = new Captions(byId("captions"), announce, "Them");
let watching = new AbortController();
let question = null;

async function watch() {
  watching.abort();
  const { signal } = (watching = new AbortController());
  const id = address().call;
  clear();
  if (!id) return;
  reveal(byId("state"));
  read(callPath(id), { signal }).then(({ to, goal }) => setText(byId("hint"), [to, goal].filter(Boolean).join(": ")), () => {});
  for (; !signal.aborted; await sleep(RECONNECT_MS)) {
    try {
      const response = await api(`${callPath(id)}/events`, { signal });
      const told = []; // a new stream tells the past again
      notice("server");
      for await (const update of updates(response)) {
        show(update, told);
        if (update.type === "ended") return;
      }
    } catch (error) {
      if (signal.aborted) return;
      if (error.status < 500) return notice("action", error.message);
      notice("server", AWAY);
    }
  }
}

function clear() {
  notice("action");
  captions.clear();
  setText(byId("state"), IDLE.state);
  setText(byId("hint"), address().call ? "" : IDLE.hint);
  byId("hang-up").hidden = byId("result").hidden = byId("say").disabled = true;
  showQuestion(null);
  markOpen();
}

/** EventSource cannot send a key, so the stream is read by hand. */
async function* updates(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = "", chunk; !(chunk = await reader.read()).done; ) {
    const lines = (unread + chunk.value).split("\n");
    unread = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

function show(update, told) {
  const { type, outcome, at } = update;
  if (type === "caption") return showCaption(update);
  if (type in NOTES) {
    const text = NOTES[type](update);
    told.push(text);
    return captions.note(text, `${text} ${told.filter((earlier) => earlier === text).length}`);
  }
  setText(byId("state"), type === "scheduled" ? `Set for ${when(at)}` : type === "ended" ? headline(update) : label(type));
  byId("hang-up").hidden = type === "ended";
  byId("hang-up").textContent = type === "scheduled" ? "Cancel" : "Hang up";
  byId("say").disabled = !CONNECTED.includes(type);
  showQuestion(type === "needs_input" ? update : null);
  byId("result").hidden = !outcome;
  if (outcome) byId("result").replaceChildren(...result(update));
  if (outcome && captions.isEmpty) update.transcript.forEach((turn, index) => showCaption({ ...turn, item_id: index, final: true }));
  lookAgain();
}

function showCaption({ item_id, speaker, text, final }) {
  if (!text) return captions.remove(item_id);
  captions.show(item_id, speaker === "them" ? "caller" : "agent", text, { provisional: speaker === "them" && !final });
  if (final) announce(`${label(speaker)}: ${text}`);
}

function showQuestion(asked) {
  const isNew = asked?.question_id !== question?.question_id;
  question = asked;
  byId("question").hidden = !asked;
  if (!isNew) return;
  byId("answer").value = "";
  if (!asked) return;
  byId("asked").textContent = asked.text;
  byId("expiry").textContent = `Answer by ${new Date(asked.expires_at).toLocaleTimeString()}.`;
  announce(asked.text);
  // What is being typed elsewhere is private, and in this field it would be spoken.
  if (!document.activeElement.matches("input, textarea")) byId("answer").focus();
}

function showUnfinished(calls, error) {
  notice("server", error && (error.status < 500 ? error.message : AWAY));
  if (!calls) return;
  const rows = calls.map(({ id, to, goal, status, at }) => {
    const badge = element("span", "badge", status === "scheduled" ? when(at) : label(status));
    const link = Object.assign(element("a", "", element("span", "", to), badge, element("span", "hint", goal)), { href: linkTo({ call: id }) });
    Object.assign(link.dataset, { id, status });
    return element("li", "", link);
  });
  const list = byId("unfinished");
  const markup = (nodes) => [...nodes].map((node) => node.firstChild.dataset.id + node.textContent).join();
  if (markup(list.children) !== markup(rows)) list.replaceChildren(...rows); // or the focus would be lost
  markOpen();
}

function markOpen() {
  for (const link of byId("unfinished").querySelectorAll("a")) link.ariaCurrent = link.dataset.id === address().call ? "true" : null;
}

/** Resolves to whether it was done. */
async function act(action, json = {}) {
  const error = await api(`${callPath(address().call)}/${action}`, { method: "POST", json }).then(() => null, (refusal) => refusal);
  notice("action", error?.reason ? `That was not sent: ${error.reason}.` : error?.message);
  if (error) byId("notice").scrollIntoView({ block: "nearest" });
  return !error;
}

function onSubmit(id, send) {
  byId(id).onsubmit = async (event) => {
    event.preventDefault();
    if (await send(event.target.querySelector("input").value, event.submitter?.name)) event.target.reset();
  };
}

onSubmit("question", (text) => act("answer", { question_id: question.question_id, text }));
onSubmit("steer", (text) => act("steer", { text }));
onSubmit("transfer", (to, how) => act(how || "transfer", { to: to.trim() || null }));
byId("hang-up").onclick = ({ detail: clicks }) => clicks > 1 || act("hangup");

addEventListener("hashchange", watch);
addEventListener("signed-in", () => lookAgain() && watch());
watchUnfinished(showUnfinished);
lookAgain({ quiet: false });
watch();
