const GATHER_MS = 150; // the server learns our address from our checks, so late candidates don't matter
const CONNECT_MS = 15000;
const NO_CONNECTION = "The audio connection could not be made. A firewall or VPN may be blocking UDP.";

/** One WebRTC call. `onEnd` gets a message if the call failed, and is called once. */
export class Call {
  microphone = null;
  #peer = new RTCPeerConnection({ iceServers: [] });
  #audio = this.#peer.addTransceiver("audio");
  #channel = this.#peer.createDataChannel("oai-events");
  #ended = new AbortController();
  #unsent = [];
  #deadline;
  #onEnd;

  constructor({ onOpen, onEvent, onEnd }) {
    this.#onEnd = onEnd;
    const on = (target, type, listener) => target.addEventListener(type, listener, { signal: this.#ended.signal });
    on(this.#channel, "open", () => {
      clearTimeout(this.#deadline);
      for (const event of this.#unsent.splice(0)) this.send(event);
      onOpen();
    });
    on(this.#channel, "message", ({ data }) => onEvent(JSON.parse(data)));
    on(this.#channel, "close", () => this.end("The server closed the connection."));
    on(this.#peer, "connectionstatechange", () => {
      if (this.#peer.connectionState !== "failed") return;
      this.end(this.#channel.readyState === "connecting" ? NO_CONNECTION : "The connection was lost.");
    });
  }

  get agentTrack() {
    return this.#audio.receiver.track;
  }

  get ended() {
    return this.#ended.signal.aborted;
  }

  async connect() {
    if (this.ended) return;
    this.#deadline = setTimeout(() => this.end(NO_CONNECTION), CONNECT_MS);
    try {
      await this.#peer.setLocalDescription();
      await this.#gather();
      await this.#peer.setRemoteDescription({ type: "answer", sdp: await this.#postOffer() });
    } catch (error) {
      this.end(`The call could not start: ${error.message}`);
    }
  }

  /** Works before or during the call, which stops the track when it ends. */
  async useMicrophone(track) {
    if (this.ended) return track.stop();
    this.microphone?.stop();
    this.microphone = track;
    await this.#audio.sender.replaceTrack(track);
  }

  send(event) {
    if (this.#channel.readyState === "open") this.#channel.send(JSON.stringify(event));
    else this.#unsent.push(event);
  }

  end(failure) {
    if (this.ended) return;
    this.#ended.abort();
    clearTimeout(this.#deadline);
    this.microphone?.stop();
    this.#peer.close();
    this.#onEnd(failure);
  }

  #gather() {
    return new Promise((resolve) => {
      setTimeout(resolve, GATHER_MS);
      this.#peer.onicecandidate = ({ candidate }) => candidate || resolve();
    });
  }

  async #postOffer() {
    const response = await fetch("/v1/realtime/calls?antiphon=1", {
      method: "POST",
      headers: { "Content-Type": "application/sdp" },
      body: this.#peer.localDescription.sdp,
      signal: this.#ended.signal,
    });
    if (response.ok) return response.text();
    const body = await response.json().catch(() => null);
    throw new Error(body?.error?.message ?? `the server answered ${response.status}.`);
  }
}
