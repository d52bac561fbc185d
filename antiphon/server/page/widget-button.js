// The widget: a call button with captions, in a shadow root that the site's styles cannot reach.
import { UNREACHABLE, access, served } from "./api.js";
import { Call } from "./call.js";
import { Captions } from "./captions.js";
import { element, setText } from "./dom.js";
import { openMicrophone } from "./microphone.js";

const STATES = { connecting: "Connecting", live: "In a call", lost: "The connection is lost. Trying to get it back." };

export async function addButton({ label = "Call us", secretUrl = served("/v1/widget/secret") }) {
  const button = element("button", "primary", label);
  const status = Object.assign(element("p", "status"), { role: "status" });
  const list = Object.assign(element("ol", "captions"), { tabIndex: 0, ariaLabel: "Captions" });
  const announcer = Object.assign(element("p", "unseen"), { ariaLive: "polite" });
  const close = element("button", "", "Close");
  const panel = Object.assign(element("div", "panel", status, list, announcer), { hidden: true });
  const speaker = Object.assign(new Audio(), { autoplay: true });
  const captions = new Captions(list, (text) => setText(announcer, text));
  let call = null;

  const show = (text) => {
    setText(status, text);
    setText(button, call ? "Hang up" : label);
    button.classList.toggle("hang-up", Boolean(call));
    [panel.hidden, close.hidden] = [false, Boolean(call)];
  };
  const handlers = {
    onTrack: (track) => (speaker.srcObject = new MediaStream([track])),
    onState: (state) => show(STATES[state]),
    onEvent: (event) => captions.read(event),
    onEnd(failure) {
      call = speaker.srcObject = null;
      show(failure ?? "The call has ended.");
    },
  };

  async function start() {
    const started = (call = new Call(handlers));
    captions.clear();
    show(STATES.connecting);
    try {
      await started.useMicrophone(await openMicrophone());
      const secret = await fetchSecret(secretUrl);
      access.credential = () => secret;
      await started.connect();
    } catch (error) {
      started.end(error.message);
    }
  }

  button.onclick = ({ detail: clicks }) => clicks > 1 || (call ? call.end() : start());
  close.hidden = true;
  close.onclick = () => {
    panel.hidden = close.hidden = true;
    button.focus();
  };
  addEventListener("pagehide", () => call?.end());

  if (document.readyState === "loading") await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  const styles = Object.assign(element("link", ""), { rel: "stylesheet", href: served("/page/widget.css") });
  const host = document.body.appendChild(document.createElement("antiphon-call"));
  host.attachShadow({ mode: "open" }).append(styles, element("div", "widget", panel, element("div", "buttons", close, button)), speaker);
}

async function fetchSecret(url) {
  const response = await fetch(url, { method: "POST" }).catch(() => Promise.reject(new Error(UNREACHABLE)));
  const body = await response.json().catch(() => ({}));
  if (!body.value) throw new Error(body.error?.message ?? "Calls cannot be made just now.");
  return body.value;
}
