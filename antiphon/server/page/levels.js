const STEP_MS = 50;
const BAR_PITCH = 5;
const MAX_BARS = 400;
const QUIET_DB = -58;
const LOUD_DB = -12;
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

/** One side's loudness, as bars that scroll to the left. */
export class Level {
  #canvas;
  #history = [];
  #context;
  #source; // held, or the browser may collect it
  #timer;

  constructor(canvas) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  follow(track) {
    this.stop();
    this.#context = new AudioContext();
    const analyser = this.#context.createAnalyser();
    const samples = new Float32Array(analyser.fftSize);
    this.#source = this.#context.createMediaStreamSource(new MediaStream([track]));
    this.#source.connect(analyser);
    this.#timer = setInterval(() => {
      analyser.getFloatTimeDomainData(samples);
      const db = 10 * Math.log10(samples.reduce((sum, x) => sum + x * x, 0) / samples.length);
      this.#history.unshift(Math.min(1, Math.max(0, (db - QUIET_DB) / (LOUD_DB - QUIET_DB))));
      this.#history.splice(MAX_BARS);
      this.#draw();
    }, STEP_MS);
  }

  stop() {
    clearInterval(this.#timer);
    this.#context?.close();
    this.#context = null;
    this.#history = [];
    this.#draw();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    this.#canvas.width = width * devicePixelRatio;
    this.#canvas.height = height * devicePixelRatio;
    const pen = this.#canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillStyle = getComputedStyle(this.#canvas).color;
    const bars = Math.floor(width / BAR_PITCH);
    const still = (age) => (bars - age <= this.#history[0] * bars ? 0.3 : 0);
    for (let age = 0; age < bars; age++) {
      const level = reducedMotion.matches ? still(age) : (this.#history[age] ?? 0);
      const size = Math.max(2, level * height);
      pen.globalAlpha = level > 0 ? 1 : 0.3;
      pen.beginPath();
      pen.roundRect(width - (age + 1) * BAR_PITCH, (height - size) / 2, 3, size, 1.5);
      pen.fill();
    }
  }
}
