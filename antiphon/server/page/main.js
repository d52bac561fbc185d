// Joins the buttons and the call's events to the parts of the page.
import "./nav.js";
import "./sign-in.js";
import "./unfinished.js";
import { api, callPath } from "./api.js";
import { Call } from "./call.js";
import { Captions } from "./captions.js";
import { announce, byId, notice } from "./dom.js";
import { Level } from "./levels.js";
import { openMicrophone } from "./microphone.js";
import { waitUntilReady } from "./readiness.js";
import { showStage } from "./stage.js";
import { abandonTasks, awaitingConsent, clearTasks, showPicture, updateTask } from "./tasks.js";
import { addWaterfall, clearWaterfalls } from "./waterfall.js";
import { NOTES, label } from "./words.js";

const captions = new Captions(byId("captions"), announce);
const callerLevel = new Level(byId("caller-level"));
const agentLevel = new Level(byId("agent-level"));
const message = byId("message");
const state = { phase: "warming", holder: "nobody", microphone: "absent", wasAnswered: false };
const thread = new URLSearchParams(location.search).get("thread");
let call = null;

function update(change) {
  showStage(Object.assign(state, change));
  const asks = Boolean(call) && awaitingConsent().length > 0;
  // A yes counts only once the read-back has been played.
  const mayAgree = state.phase === "live" && state.holder === "nobody";
  if (!asks && byId("consent").contains(document.activeElement)) message.focus();
  byId("consent").hidden = !asks;
  byId("yes").ariaDisabled = mayAgree ? null : "true";
}

async function startCall({ withMicrophone }) {
  if (!captions.isEmpty) captions.note("A new call");
  clearWaterfalls();
  clearTasks();
  for (const cause of ["call", "agent", "microphone"]) notice(cause);
  const isPresent = () => state.microphone !== "on" || message.value !== "";
  const started = (call = new Call({ onTrack, onOpen, onState, onEvent, onEnd, isPresent, query: thread && { thread } }));
  state.wasAnswered = false;
  if (withMicrophone) {
    update({ phase: "asking" });
    await addMicrophone(started);
  }
  if (!started.ended) connect();
}

function connect() {
  if (!["live", "lost"].includes(state.phase)) update({ phase: "connecting" });
  call.connect();
}

async function addMicrophone(to) {
  try {
    const track = await openMicrophone();
    await to.useMicrophone(track);
    if (to.ended) return;
    track.onended = () => withoutMicrophone("The microphone was disconnected.");
    callerLevel.follow(track);
    notice("microphone");
    update({ microphone: "on" });
  } catch (error) {
    if (!to.ended) withoutMicrophone(error.message);
  }
}

function withoutMicrophone(why) {
  notice("microphone", `${why} You can still type.`);
  update({ microphone: "absent" });
}

function onTrack(track) {
  byId("speaker").srcObject = new MediaStream([track]);
  agentLevel.follow(track);
}

function onOpen(link) {
  if (link === "websocket") captions.note("WebRTC could not connect, so this call uses a WebSocket.");
}

function onState(phase) {
  update({ phase });
}

function onEvent(event) {
  captions.read(event);
  if (event.type === "antiphon.floor") update({ holder: event.holder });
  if (event.type === "antiphon.trace") addWaterfall(event);
  if (event.type === "antiphon.task") {
    updateTask(event);
    update();
  }
  if (event.type === "antiphon.back_end") captions.note(NOTES.back_end(event));
  if (event.type === "antiphon.picture") {
    api(`${callPath(state.id)}/picture`, { quiet: true }).then(async (file) => showPicture(event.task_id, await file.blob()), () => {});
  }
  if (event.type === "session.created") {
    if (state.wasAnswered) captions.note("The connection was lost, and the call goes on.");
    update({ holder: "nobody", wasAnswered: true, id: event.session.id });
  }
  if (event.type === "conversation.item.added" && event.item.role === "user") notice("agent");
  if (event.type === "error") notice("agent", event.error.code === "model_error" ? `The agent had a problem. ${event.error.message}` : event.error.message);
  if (event.type === "antiphon.hangup") tell(`The call ended. ${label(event.reason)}.`);
}

function onEnd(failure, unsent) {
  for (const { tool } of awaitingConsent()) tell(`${label(tool)} was not confirmed before the call ended.`);
  call = null;
  byId("speaker").srcObject = null;
  callerLevel.stop();
  agentLevel.stop();
  abandonTasks();
  notice("microphone");
  notice("call", failure);
  for (const id of unsent.keys()) captions.remove(id);
  message.value = [...unsent.values(), message.value].join(" ").trim();
  if (unsent.size) tell("Your last message may not have arrived. It is back in the box.");
  update({ phase: "ready", holder: "nobody", microphone: "absent" });
  watchServer();
}

function tell(note) {
  captions.note(note);
  announce(note);
}

function watchServer() {
  waitUntilReady((phase) => {
    if (call) return;
    if (phase === "ready" && state.phase !== "ready") notice("call");
    update({ phase });
  });
}

function say(text) {
  if (!call) startCall({ withMicrophone: false });
  captions.typed(call.type(text), text);
  connect(); // without waiting for the microphone
}

byId("call").onclick = ({ detail: clicks }) => clicks > 1 || (call ? call.end() : startCall({ withMicrophone: true }));
byId("yes").onclick = ({ detail: clicks, target }) => clicks > 1 || target.ariaDisabled || say("Yes.");
byId("no").onclick = ({ detail: clicks }) => clicks > 1 || say("No.");

byId("mute").onclick = () => {
  if (state.microphone === "absent") return addMicrophone(call);
  // A disabled track sends silence, so the server's sense of time runs on.
  call.microphone.enabled = !call.microphone.enabled;
  update({ microphone: call.microphone.enabled ? "on" : "muted" });
};

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const text = message.value.trim();
  message.value = "";
  if (text) say(text);
};

if (thread) captions.note("This call carries on a thread from the desk.");
addEventListener("signed-in", () => notice("call"));
addEventListener("pagehide", () => call?.end());
watchServer();
