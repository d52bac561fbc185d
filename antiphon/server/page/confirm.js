// A link from a message. Opening it only shows the question.
import { read } from "./api.js";
import { askEntry } from "./asks.js";
import { byId, notice } from "./dom.js";

const send = (yes) => read("/link/answer", { method: "POST", json: { token: location.hash.slice(1), yes } });
const complain = (error) => notice("link", error.message);

function done(yes, { needs_approval }) {
  byId("asks").replaceChildren();
  byId("done").textContent = !needs_approval ? "Noted." : yes ? "Approved." : "Declined.";
}

send().then((ask) => byId("asks").append(askEntry(ask, (yes) => send(yes).then(() => done(yes, ask), complain))), complain);
