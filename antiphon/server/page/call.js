import { read, sleep } from "./api.js";
import { PeerLink } from "./peer.js";
import { SocketLink } from "./socket.js";

const PING_MS = 500;
const STALLED_AFTER = 4; // pings with nothing heard, which unlike a clock a frozen tab does not run up
const LOST_AFTER = 16;
const RETRY_MS = 1000;
const RETRY_FOR_MS = 30_000;
const ASK_MS = 5000;
let typedCount = 0;

/**
 * One call, over WebRTC or failing that a WebSocket. It carries on when its connection is lost.
 * `onState` gets "live" or "lost". `onEnd` is called once, with any failure and the messages that never arrived.
 */
export class Call {
  microphone = null;
  ended = false;
  #link = null;
  #id = null;
  #unanswered = null; // pings, while the agent is on the line
  #unconfirmed = new Map(); // typed messages, by item id
  #handlers;
  #pinging = setInterval(() => this.#ping(), PING_MS);
  #connecting = null;

  constructor(handlers) {
    this.#handlers = handlers;
  }

  connect() {
    return (this.#connecting ??= this.#dial().catch((error) => this.end(`The call could not start. ${error.message}`)));
  }

  /** Works before or during the call, which stops the track when it ends. */
  async useMicrophone(track) {
    if (this.ended) return track.stop();
    this.microphone?.stop();
    this.microphone = track;
    await this.#link?.useMicrophone(track);
  }

  /** Returns the message's id. It is kept until the server has it. */
  type(text) {
    const id = `typed_${++typedCount}`;
    this.#unconfirmed.set(id, { text, sent: false });
    if (this.#unanswered !== null && this.#unanswered < STALLED_AFTER) this.#sendTyped();
    return id;
  }

  end(failure) {
    if (this.ended) return;
    this.ended = true;
    clearInterval(this.#pinging);
    this.microphone?.stop();
    this.#drop();
    this.#handlers.onEnd(failure, new Map([...this.#unconfirmed].map(([id, { text }]) => [id, text])));
  }

  async #dial() {
    const query = new URLSearchParams({ antiphon: 1, ...this.#handlers.query, ...(this.#id && { resume: this.#id }) });
    const configuration = await read("/v1/realtime/ice_servers", { timeout: ASK_MS });
    await this.#use(() => new PeerLink(configuration), query).catch((failure) =>
      // A browser does not say why a WebSocket was refused, so the first failure is the one to show.
      this.#use(() => new SocketLink(), query).catch(() => Promise.reject(failure)),
    );
  }

  async #use(makeLink, query) {
    this.#drop();
    if (this.ended) return;
    const link = (this.#link = makeLink());
    link.onEvent = (event) => this.#take(event);
    this.#handlers.onTrack(link.agentTrack);
    if (this.microphone) await link.useMicrophone(this.microphone);
    await link.connect(query);
    if (this.ended) return;
    link.onClose = ({ lost }) => (lost && this.#id ? this.#reconnect() : this.end("The server closed the connection."));
    this.#handlers.onOpen?.(link.name);
    this.#handlers.onState("live");
  }

  #take(event) {
    if (event.type === "error" && this.#id && this.#unanswered === null) return this.end("The call could not go on: the server no longer has it.");
    if (event.type === "session.created") [this.#id, this.#unanswered] = [event.session.id, 0];
    if (event.type === "conversation.item.added") this.#unconfirmed.delete(event.item.id);
    if (this.#unanswered >= STALLED_AFTER) this.#handlers.onState("live");
    if (this.#unanswered !== null) {
      this.#unanswered = 0;
      this.#sendTyped();
    }
    this.#handlers.onEvent(event);
    if (event.type === "antiphon.hangup") this.end();
  }

  #sendTyped() {
    const unsent = [...this.#unconfirmed].filter(([, { sent }]) => !sent);
    for (const [id, message] of unsent) {
      this.#send({ type: "conversation.item.create", item: { id, type: "message", role: "user", content: [{ type: "input_text", text: message.text }] } });
      message.sent = true;
    }
    if (unsent.length) this.#send({ type: "response.create" });
  }

  #ping() {
    if (this.#unanswered === null) return;
    this.#send({ type: "antiphon.ping", present: Boolean(this.#handlers.isPresent?.()) });
    if (++this.#unanswered === STALLED_AFTER) this.#handlers.onState("lost");
    if (this.#unanswered === LOST_AFTER) this.#reconnect();
  }

  #send(event) {
    this.#link.send(JSON.stringify(event));
  }

  async #reconnect() {
    this.#drop();
    this.#handlers.onState("lost");
    for (const message of this.#unconfirmed.values()) message.sent = false;
    for (const giveUpAt = Date.now() + RETRY_FOR_MS; !this.ended; await sleep(RETRY_MS)) {
      try {
        return await this.#dial();
      } catch (error) {
        if (error.status < 500 || Date.now() > giveUpAt) this.end(`The call could not go on. ${error.message}`);
      }
    }
  }

  #drop() {
    this.#link?.close();
    this.#link = this.#unanswered = null;
  }
}
