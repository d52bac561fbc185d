// Follows the placed calls that are live or to come, and raises their questions on every page.
import { access, read, served } from "./api.js";
import { element } from "./dom.js";

const TIMEOUT_MS = 5000;
const title = document.title;
const banner = Object.assign(element("aside", "banner"), { ariaLive: "assertive", ariaLabel: "Questions for you" });
const listeners = [];
let asking = [];
let refused; // the credential, which is not tried again

/** The listener gets the calls, or an error. */
export function watchUnfinished(listener) {
  listeners.push(listener);
}

export async function lookAgain({ quiet = true } = {}) {
  if (quiet && refused === access.credential()) return;
  try {
    const { data } = await read("/v1/phone/calls", { quiet, timeout: TIMEOUT_MS });
    showQuestions(data.filter(({ status }) => status === "needs_input"));
    for (const listener of listeners) listener(data);
  } catch (error) {
    if (error.status < 500) refused = access.credential();
    for (const listener of listeners) listener(null, error);
  }
}

function showQuestions(calls) {
  const ids = calls.map(({ id }) => id);
  if (ids.join() === asking.join()) return;
  const links = calls.map(({ id, to }) => {
    const link = element("a", "", `The call to ${to} has a question for you`);
    link.href = served(`/page/phone.html#call=${id}`);
    if (document.body.dataset.phase) link.target = "_blank"; // leaving the call page would hang up
    if (!asking.includes(id)) alertTo(link);
    return link;
  });
  banner.replaceChildren(...links);
  document.title = links.length ? `(${links.length}) A question for you` : title;
  asking = ids;
}

function alertTo(link) {
  if (document.hasFocus()) return;
  const sound = new AudioContext();
  const tone = new OscillatorNode(sound, { frequency: 880 });
  tone.connect(new GainNode(sound, { gain: 0.1 })).connect(sound.destination);
  tone.start();
  setTimeout(() => sound.close(), 400);
  if (window.Notification?.permission !== "granted") return;
  try {
    new Notification(link.textContent, { tag: link.href }).onclick = () => {
      focus();
      link.click();
    };
  } catch {} // telephones show them only for a service worker
}

document.querySelector(".masthead").after(banner);
new Worker(served("/page/ticker.js")).onmessage = () => lookAgain();
