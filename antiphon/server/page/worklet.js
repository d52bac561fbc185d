// The audio thread's end of a WebSocket call: 16-bit frames go out from the microphone and in to the speaker.
const FRAME = 480;
const MOST_QUEUED_FRAMES = 100;

registerProcessor(
  "line",
  class extends AudioWorkletProcessor {
    #heard = new Int16Array(FRAME);
    #filled = 0;
    #queue = [];
    #played = 0;

    constructor() {
      super();
      this.port.onmessage = ({ data }) => {
        if (data === "flush") [this.#queue, this.#played] = [[], 0];
        else if (data.length && this.#queue.length < MOST_QUEUED_FRAMES) this.#queue.push(data);
      };
    }

    process([[microphone = []]], [[speaker]]) {
      for (const sample of microphone) {
        this.#heard[this.#filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
        if (this.#filled < FRAME) continue;
        this.port.postMessage(this.#heard);
        this.#filled = 0;
      }
      for (let at = 0; at < speaker.length && this.#queue.length; at++) {
        speaker[at] = this.#queue[0][this.#played++] / 32768;
        if (this.#played < this.#queue[0].length) continue;
        this.#queue.shift();
        this.#played = 0;
      }
      return true;
    }
  },
);
