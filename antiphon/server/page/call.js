import { api } from "./api.js";
import { PeerLink } from "./peer.js";
import { SocketLink } from "./socket.js";

/** One call, over WebRTC or failing that a WebSocket. `onEnd` gets a message if it failed, and is called once. */
export class Call {
  microphone = null;
  ended = false;
  #link = null;
  #open = false;
  #id = null;
  #unsent = [];
  #handlers;

  constructor(handlers) {
    this.#handlers = handlers;
  }

  /** Also carries on a call whose connection was lost, as happens when the network changes. */
  async connect() {
    const query = new URLSearchParams({ antiphon: 1, ...(this.#id && { resume: this.#id }) });
    try {
      const configuration = await (await api("/v1/realtime/ice_servers")).json();
      await this.#use(() => new PeerLink(configuration), query).catch((failure) =>
        // A browser does not say why a WebSocket was refused, so the first failure is the one to show.
        this.#use(() => new SocketLink(), query).catch(() => Promise.reject(failure)),
      );
    } catch (error) {
      this.end(`The call could not ${this.#id ? "go on" : "start"}: ${error.message}`);
    }
  }

  /** Works before or during the call, which stops the track when it ends. */
  async useMicrophone(track) {
    if (this.ended) return track.stop();
    this.microphone?.stop();
    this.microphone = track;
    await this.#link?.useMicrophone(track);
  }

  send(event) {
    if (this.#open) this.#link.send(JSON.stringify(event));
    else this.#unsent.push(event);
  }

  end(failure) {
    if (this.ended) return;
    this.ended = true;
    this.microphone?.stop();
    this.#drop();
    this.#handlers.onEnd(failure);
  }

  async #use(makeLink, query) {
    this.#drop();
    if (this.ended) return;
    const link = (this.#link = makeLink());
    link.onEvent = (event) => {
      if (event.type === "session.created") this.#id = event.session.id;
      this.#handlers.onEvent(event);
    };
    this.#handlers.onTrack(link.agentTrack);
    if (this.microphone) await link.useMicrophone(this.microphone);
    await link.connect(query);
    if (this.ended) return;
    link.onClose = ({ lost }) => (lost && this.#id ? this.#reconnect() : this.end("The server closed the connection."));
    this.#open = true;
    for (const event of this.#unsent.splice(0)) this.send(event);
    this.#handlers.onOpen(link.name);
  }

  #reconnect() {
    this.#drop();
    this.#handlers.onLost();
    this.connect();
  }

  #drop() {
    this.#link?.close();
    [this.#link, this.#open] = [null, false];
  }
}
