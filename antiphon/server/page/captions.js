import { element } from "./dom.js";

const MAX_CAPTIONS = 500;
const COMMIT_MS = 500; // words that no commit follows within this were only a noise

/** A row of a conversation. `side` is "caller" or "agent". */
export const bubble = (side, name, ...words) => element("li", side, element("span", "name", name), element("p", "bubble", ...words));
export const cutMark = () => element("span", "cut", "cut off");

/** A live conversation, in a list. `announce` is given each whole reply, for screen readers. */
export class Captions {
  #rows = new Map(); // by item id
  #following = true; // false while the reader has scrolled back
  #list;
  #announce;
  #names;

  constructor(list, announce, caller = "You") {
    [this.#list, this.#announce, this.#names] = [list, announce, { caller, agent: "Agent" }];
    const follow = () => this.#following && (list.scrollTop = list.scrollHeight);
    list.onscroll = () => (this.#following = list.scrollHeight - list.scrollTop - list.clientHeight < 60);
    new ResizeObserver(follow).observe(list);
    new MutationObserver(follow).observe(list, { childList: true, subtree: true });
  }

  get isEmpty() {
    return !this.#list.querySelector(".bubble");
  }

  clear() {
    this.#following = true;
    this.#rows.clear();
    this.#list.replaceChildren();
  }

  /** Adds a caption, or replaces the words of the one with this id. */
  show(id, side, text, { provisional = false } = {}) {
    const row = this.#row(id, () => bubble(side, this.#names[side], element("span", "words")));
    row.classList.toggle("provisional", provisional);
    row.querySelector(".words").textContent = text;
    return row;
  }

  /** A message of the user's, which looks unsent until the server has it. */
  typed(id, text) {
    this.show(id, "caller", text).classList.add("unsent");
    this.#following = true;
  }

  note(text, id = Symbol()) {
    this.#row(id, () => element("li", "note", text));
  }

  remove(id) {
    this.#rows.get(id)?.remove();
    this.#rows.delete(id);
  }

  /** Follows the events of a Realtime call. */
  read({ type, item_id: id, item, text, transcript, delta, heard, unheard }) {
    const row = this.#rows.get(id ?? item?.id);
    if (type === "antiphon.partial") this.show(id, "caller", text, { provisional: true });
    if (type === "input_audio_buffer.speech_stopped") setTimeout(() => row?.classList.contains("provisional") && this.remove(id), COMMIT_MS);
    // A turn that went on past an interjection belongs after it.
    if (type === "conversation.item.input_audio_transcription.completed") this.#list.append(this.show(id, "caller", transcript));
    if (type === "response.output_audio_transcript.delta") this.show(id, "agent", (row?.querySelector(".words").textContent ?? "") + delta);
    if (type === "conversation.item.deleted") this.remove(id);
    if (!row) return; // such as a reply of which nothing was played
    if (type === "conversation.item.added") row.classList.remove("unsent");
    if (type === "response.output_audio_transcript.done") {
      this.show(id, "agent", transcript);
      this.#announce(`Agent: ${transcript}`);
    }
    if (type === "antiphon.cut") {
      const rest = unheard ? [" ", element("s", "unheard", element("span", "unseen", "Not spoken: "), unheard)] : [];
      this.show(id, "agent", heard).lastChild.append(" ", cutMark(), ...rest);
    }
  }

  #row(id, make) {
    if (!this.#rows.has(id)) this.#rows.set(id, this.#list.appendChild(make()));
    if (this.#rows.size > MAX_CAPTIONS) this.remove(this.#rows.keys().next().value);
    return this.#rows.get(id);
  }
}
