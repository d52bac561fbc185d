import { api } from "./api.js";

// The server learns our address from our checks, so it needs our candidates only to get through a relay or NAT.
const GATHER_MS = { direct: 150, throughServers: 1500 };
const FIND_PATH_MS = 6000;
const CONNECT_MS = 15000;

/** A call's connection over WebRTC. socket.js has the same shape. */
export class PeerLink {
  name = "webrtc";
  onEvent = null;
  onClose = null;
  #closed = new AbortController();
  #peer;
  #audio;
  #channel;

  constructor(configuration) {
    this.#peer = new RTCPeerConnection(configuration);
    this.#audio = this.#peer.addTransceiver("audio");
    this.#channel = this.#peer.createDataChannel("oai-events");
  }

  get agentTrack() {
    return this.#audio.receiver.track;
  }

  useMicrophone(track) {
    return this.#audio.sender.replaceTrack(track);
  }

  async connect(query) {
    const { signal } = this.#closed;
    const on = (target, type, listener) => target.addEventListener(type, listener, { signal });
    on(this.#channel, "message", ({ data }) => this.onEvent(JSON.parse(data)));
    on(this.#channel, "close", () => this.onClose?.({ lost: false }));
    on(this.#peer, "connectionstatechange", () => {
      if (this.#peer.connectionState === "failed") this.onClose?.({ lost: true });
    });

    await this.#peer.setLocalDescription();
    await new Promise((resolve) => {
      setTimeout(resolve, GATHER_MS[this.#peer.getConfiguration().iceServers.length ? "throughServers" : "direct"]);
      on(this.#peer, "icecandidate", ({ candidate }) => candidate || resolve());
    });
    const offer = { method: "POST", headers: { "Content-Type": "application/sdp" }, body: this.#peer.localDescription.sdp };
    const answer = await api(`/v1/realtime/calls?${query}`, { ...offer, signal });
    const sdp = await answer.text();
    const opened = await new Promise((resolve, reject) => {
      this.onClose = () => resolve(false);
      setTimeout(() => ["connected", "completed"].includes(this.#peer.iceConnectionState) || resolve(false), FIND_PATH_MS);
      setTimeout(this.onClose, CONNECT_MS);
      on(this.#channel, "open", () => resolve(true));
      // Last, because on a busy machine the channel can open before this promise settles.
      this.#peer.setRemoteDescription({ type: "answer", sdp }).catch(reject);
    });
    if (opened) return;
    // Or the server would keep a place for this call until its own wait ran out.
    const hangUp = `/v1/realtime/calls/${answer.headers.get("Location").split("/").pop()}/hangup`;
    await api(hangUp, { method: "POST", signal: AbortSignal.timeout(2000) }).catch(() => {});
    throw new Error("No audio connection was made. A firewall or VPN may be blocking it.");
  }

  send(text) {
    if (this.#channel.readyState === "open") this.#channel.send(text);
  }

  close() {
    this.#closed.abort();
    this.#peer.close();
  }
}
