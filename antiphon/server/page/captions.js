import { announce, byId, element } from "./dom.js";

const MAX_CAPTIONS = 500;
const COMMIT_MS = 500; // words that no commit follows within this were only a noise
export const NAMES = { caller: "You", agent: "Agent" };

const list = byId("captions");
const captions = new Map(); // by item id
let following = true; // false while the reader has scrolled back

function follow() {
  if (following) list.scrollTop = list.scrollHeight;
}

list.onscroll = () => (following = list.scrollHeight - list.scrollTop - list.clientHeight < 60);
new ResizeObserver(follow).observe(list);
new MutationObserver(follow).observe(list, { childList: true, subtree: true });

export function clearCaptions() {
  following = true;
  captions.clear();
  list.replaceChildren();
}

export function showTyped(id, text) {
  caption(id, "caller").words.textContent = text;
  following = true;
}

export function showNote(text) {
  list.append(element("li", "note", text));
  following = true;
}

export function updateCaptions(event) {
  HANDLERS[event.type]?.(event);
}

const HANDLERS = {
  "antiphon.partial"({ item_id, text }) {
    const { row, words } = caption(item_id, "caller");
    row.classList.add("provisional");
    words.textContent = text;
  },
  "input_audio_buffer.speech_stopped"({ item_id }) {
    const row = captions.get(item_id)?.row;
    setTimeout(() => row?.classList.contains("provisional") && remove(item_id), COMMIT_MS);
  },
  "conversation.item.input_audio_transcription.completed"({ item_id, transcript }) {
    const { row, words } = caption(item_id, "caller");
    row.classList.remove("provisional");
    words.textContent = transcript;
    list.append(row); // a turn that went on past an interjection belongs after it
  },
  "response.output_audio_transcript.delta"({ item_id, delta }) {
    caption(item_id, "agent").words.textContent += delta;
  },
  "response.output_audio_transcript.done"({ item_id, transcript }) {
    if (!captions.has(item_id)) return;
    captions.get(item_id).words.textContent = transcript;
    announce(`Agent: ${transcript}`);
  },
  "antiphon.cut"({ item_id, heard, unheard }) {
    if (!captions.has(item_id)) return; // none of it was played
    const { bubble, words } = captions.get(item_id);
    words.textContent = heard;
    bubble.replaceChildren(words, " ", element("span", "cut", "cut off"));
    if (unheard) bubble.append(" ", element("s", "unheard", element("span", "unseen", "Not spoken: "), unheard));
  },
  "conversation.item.deleted"({ item_id }) {
    remove(item_id);
  },
};

function caption(id, side) {
  if (!captions.has(id)) {
    const words = element("span", "words");
    const bubble = element("p", "bubble", words);
    const row = element("li", side, element("span", "name", NAMES[side]), bubble);
    captions.set(id, { row, bubble, words });
    list.append(row);
    if (captions.size > MAX_CAPTIONS) remove(captions.keys().next().value);
  }
  return captions.get(id);
}

function remove(id) {
  captions.get(id)?.row.remove();
  captions.delete(id);
}
