// Joins the buttons and the call's events to the parts of the page.
import { Call } from "./call.js";
import { clearCaptions, showNote, showTyped, updateCaptions } from "./captions.js";
import { announce, byId } from "./dom.js";
import { Level } from "./levels.js";
import { openMicrophone } from "./microphone.js";
import { waitUntilReady } from "./readiness.js";
import { showNotice, showStage } from "./stage.js";
import { abandonTasks, clearTasks, updateTask } from "./tasks.js";
import { addWaterfall, clearWaterfalls } from "./waterfall.js";

const callerLevel = new Level(byId("caller-level"));
const agentLevel = new Level(byId("agent-level"));
const state = { phase: "warming", holder: "nobody", microphone: "absent" };
let call = null;
let typedCount = 0;

function update(change) {
  showStage(Object.assign(state, change));
}

async function startCall({ withMicrophone }) {
  clearCaptions();
  clearWaterfalls();
  clearTasks();
  showNotice("");
  const started = (call = new Call({ onTrack, onOpen, onLost, onEvent, onEnd }));
  if (withMicrophone) {
    update({ phase: "asking" });
    await addMicrophone(started);
  }
  if (started.ended) return;
  update({ phase: "connecting" });
  await started.connect();
}

async function addMicrophone(to) {
  try {
    const track = await openMicrophone();
    await to.useMicrophone(track);
    if (to.ended) return;
    track.onended = () => withoutMicrophone("The microphone was disconnected.");
    callerLevel.follow(track);
    showNotice("");
    update({ microphone: "on" });
  } catch (error) {
    if (!to.ended) withoutMicrophone(error.message);
  }
}

function withoutMicrophone(why) {
  showNotice(`${why} You can still type.`);
  update({ microphone: "absent" });
}

function onTrack(track) {
  byId("speaker").srcObject = new MediaStream([track]);
  agentLevel.follow(track);
}

function onOpen(link) {
  if (link === "websocket") showNote("WebRTC could not connect, so this call uses a WebSocket.");
  update({ phase: "live" });
}

function onLost() {
  showNote("The connection was lost. Calling again.");
  abandonTasks();
  update({ phase: "connecting", holder: "nobody" });
}

function onEvent(event) {
  updateCaptions(event);
  if (event.type === "antiphon.floor") update({ holder: event.holder });
  if (event.type === "antiphon.trace") addWaterfall(event);
  if (event.type === "antiphon.task") updateTask(event);
  if (event.type === "error") showNotice(event.error.message);
  if (event.type === "antiphon.hangup") {
    const note = `The call ended: ${event.reason.replaceAll("_", " ")}`;
    showNote(note);
    announce(note);
    call.end();
  }
}

function onEnd(failure) {
  call = null;
  byId("speaker").srcObject = null;
  callerLevel.stop();
  agentLevel.stop();
  abandonTasks();
  if (failure) showNotice(failure);
  update({ phase: "ready", holder: "nobody", microphone: "absent" });
  watchServer();
}

function watchServer() {
  waitUntilReady((phase) => call || update({ phase }));
}

byId("call").onclick = () => (call ? call.end() : startCall({ withMicrophone: true }));

byId("mute").onclick = () => {
  if (state.microphone === "absent") return addMicrophone(call);
  // A disabled track sends silence, so the server's sense of time runs on.
  call.microphone.enabled = !call.microphone.enabled;
  update({ microphone: call.microphone.enabled ? "on" : "muted" });
};

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("message").value.trim();
  if (!text) return;
  if (!call) startCall({ withMicrophone: false });
  const item = { id: `typed_${++typedCount}`, type: "message", role: "user", content: [{ type: "input_text", text }] };
  call.send({ type: "conversation.item.create", item });
  call.send({ type: "response.create" });
  showTyped(item.id, text);
  byId("message").value = "";
};

addEventListener("pagehide", () => call?.end());
watchServer();
