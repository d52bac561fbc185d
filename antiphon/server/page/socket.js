import { access, read, served } from "./api.js";

const RATE = 24000;
const CONNECT_MS = 10000;
const MOST_UNSENT_BYTES = 200_000; // three seconds of audio; older than that is of no use to a conversation
const LOST = 1006;

/** A call's connection over a WebSocket, for networks that WebRTC cannot cross. peer.js has the same shape. */
export class SocketLink {
  name = "websocket";
  onEvent = null;
  onClose = null;
  #closed = new AbortController();
  #context = new AudioContext({ sampleRate: RATE });
  #speaker = this.#context.createMediaStreamDestination();
  #worklet = this.#context.audioWorklet.addModule(served("/page/worklet.js")).then(() => {
    const node = new AudioWorkletNode(this.#context, "line", { outputChannelCount: [1] });
    node.connect(this.#speaker);
    return node;
  });
  #microphone;
  #socket;

  get agentTrack() {
    return this.#speaker.stream.getAudioTracks()[0];
  }

  async useMicrophone(track) {
    this.#microphone?.disconnect();
    this.#microphone = this.#context.createMediaStreamSource(new MediaStream([track]));
    this.#microphone.connect(await this.#worklet);
  }

  async connect(query) {
    const { signal } = this.#closed;
    const [{ port }, protocols] = await Promise.all([this.#worklet, subprotocols()]);
    signal.throwIfAborted();
    this.#socket = new WebSocket(served(`/v1/realtime?${query}`).replace("http", "ws"), protocols);
    const on = (type, listener) => this.#socket.addEventListener(type, listener, { signal });
    on("close", ({ code }) => this.onClose({ lost: code === LOST }));
    on("message", ({ data }) => {
      const event = JSON.parse(data);
      if (event.type === "response.output_audio.delta") return port.postMessage(decode(event.delta));
      if (event.type === "input_audio_buffer.speech_started") port.postMessage("flush");
      this.onEvent(event);
    });
    port.onmessage = ({ data }) => {
      if (this.#socket.bufferedAmount > MOST_UNSENT_BYTES) return;
      this.send(JSON.stringify({ type: "input_audio_buffer.append", audio: encode(data) }));
    };
    await new Promise((resolve, reject) => {
      this.onClose = reject;
      setTimeout(reject, CONNECT_MS);
      on("open", resolve);
    });
  }

  send(text) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(text);
  }

  close() {
    this.#closed.abort();
    this.#socket?.close();
    this.#context.close();
  }
}

/** A browser can put a credential only in a subprotocol, where not every character of a key may stand. */
async function subprotocols() {
  let token = access.credential();
  if (token && !token.startsWith("ek_")) {
    token = (await read("/v1/realtime/client_secrets", { method: "POST", json: {} })).value;
  }
  return token ? ["realtime", `openai-insecure-api-key.${token}`] : ["realtime"];
}

const encode = (samples) => btoa(String.fromCharCode(...new Uint8Array(samples.buffer)));
const decode = (text) => new Int16Array(Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)).buffer);
