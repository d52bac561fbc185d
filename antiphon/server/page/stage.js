import { byId, setText } from "./dom.js";

// For each phase: the status, the headline and the hint.
const WORDS = {
  warming: ["Warming up", "Warming up", "The models are loading. The first start also downloads them."],
  unreachable: ["Offline", "The server is not answering", "Check that antiphon serve is running. This page keeps trying."],
  ready: ["Ready", "Talk to the agent", "Press Call and speak. You can interrupt at any time."],
  asking: ["Connecting", "Waiting for the microphone", "Your browser may ask for permission."],
  connecting: ["Connecting", "Connecting", "This takes a moment."],
  lost: ["Connection lost", "The connection is lost", "Trying to get it back. What you type is kept, and sent then."],
  live: ["In a call", "", "Speak naturally. You can interrupt at any time."],
};
const FLOOR = {
  nobody: "Listening",
  caller: "Listening to you",
  thinking: "Thinking",
  agent: "The agent is speaking",
  both: "You are both speaking",
};
// For each state of the microphone: the button, the headline while nobody speaks, and the hint.
const MICROPHONE = {
  on: ["Mute"],
  muted: ["Unmute", "Muted", "The agent cannot hear you."],
  absent: ["Use microphone", "Type a message", "The agent answers aloud."],
};

/** Draws the status, who has the floor, and the buttons. */
export function showStage({ phase, holder, microphone }) {
  const inCall = ["asking", "connecting", "lost", "live"].includes(phase);
  const [muteLabel, quietHeadline, quietHint] = MICROPHONE[microphone];
  let [status, headline, hint] = WORDS[phase];
  if (phase === "live") {
    headline = (holder === "nobody" && quietHeadline) || FLOOR[holder];
    hint = quietHint ?? hint;
  }
  Object.assign(document.body.dataset, { phase, holder, microphone });
  setText(byId("status"), status);
  setText(byId("floor"), headline);
  setText(byId("hint"), hint);
  setText(byId("call").lastElementChild, inCall ? "Hang up" : "Call");
  setText(byId("mute").lastElementChild, muteLabel);
  byId("call").classList.toggle("hang-up", inCall);
  byId("call").disabled = byId("send").disabled = !inCall && phase !== "ready";
  byId("mute").hidden = phase !== "live";
}
