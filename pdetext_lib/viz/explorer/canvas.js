const CONFIG = { displayModeBar: false, typesetMath: false, showTips: false };
const TICKS = { l: 44, r: 16, t: 6, b: 18 }; // pixels around a field; explorer.css has the same
const PIXELS_A_TURN = 60;
const PING_AFTER = 300; // milliseconds, so that the ping does not hold up the key before it
const PATIENCE = 900;

async function unzipPlotly(zipped) {
  const stream = new Blob([zipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  const module = { exports: {} };
  new Function("module", "exports", await new Response(stream).text())(module, module.exports);
  return module.exports;
}

function layoutOf(slot) {
  const ticks = "ticks" in slot.dataset;
  const margin = ticks ? TICKS : { l: 0, r: 0, t: 0, b: 0 };
  const axis = (pixels) => ({
    visible: ticks,
    nticks: Math.max(2, Math.round(pixels / 45)),
    ticks: "outside",
    ticklen: 2,
    tickangle: 0,
    showgrid: false,
    zeroline: false,
  });
  return {
    width: slot.clientWidth,
    height: slot.clientHeight,
    margin: { ...margin, autoexpand: false },
    xaxis: axis(slot.parentElement.clientWidth),
    yaxis: axis(slot.parentElement.clientHeight),
    font: { size: 10, family: "system-ui, sans-serif", color: getComputedStyle(slot).color },
    paper_bgcolor: "rgba(0, 0, 0, 0)",
    plot_bgcolor: "rgba(0, 0, 0, 0)",
  };
}

/** Each slot gets the plot that had its key before, which is drawn again only if its data or its size changed. */
function plotter(Plotly, page) {
  const plots = new Map();
  function fill() {
    const slots = [...page.querySelectorAll(".pdetext-slot")].filter((slot) => slot.clientWidth);
    const layouts = slots.map(layoutOf);
    slots.forEach((slot, index) => {
      if (!plots.has(slot.dataset.key)) plots.set(slot.dataset.key, { element: document.createElement("div") });
      const plot = plots.get(slot.dataset.key);
      const wanted = slot.dataset.trace + JSON.stringify(layouts[index]);
      if (plot.element.parentElement !== slot) slot.append(plot.element);
      if (plot.drawn !== wanted) {
        const trace = JSON.parse(slot.dataset.trace);
        const staticPlot = Boolean(slot.closest(".pdetext-strip"));
        Plotly.react(plot.element, [{ ...trace, showscale: false }], layouts[index], { ...CONFIG, staticPlot });
        plot.gradient = trace.colorscale.map(([share, colour]) => `${colour} ${100 * share}%`).join();
        plot.drawn = wanted;
      }
      slot.closest("figure").style.setProperty("--gradient", `linear-gradient(to right, ${plot.gradient})`);
    });
  }
  return { fill, purge: () => plots.forEach((plot) => Plotly.purge(plot.element)) };
}

/** Dragging a number changes it, clicking it sweeps it, and clicking an outcome of the sweep takes its value. */
function watchGestures(model, page, signal) {
  const typedText = () => page.querySelector("[data-row=Read]").dataset.text;
  function report(gesture) {
    model.set("gesture", { ...gesture, at: performance.now() });
    model.save_changes();
  }
  page.addEventListener("pointerdown", (down) => {
    const number = down.target.closest("[data-dial]");
    const outcome = down.target.closest("[data-turns]");
    if (down.button !== 0) return;
    if (outcome) {
      const dial = Number(page.querySelector(".pdetext-swept").dataset.dial);
      report({ text: typedText(), dial, turns: Number(outcome.dataset.turns) });
    }
    if (!number) return;
    down.preventDefault();
    const grabbed = { text: typedText(), dial: Number(number.dataset.dial) };
    const dragging = new AbortController();
    const options = { signal: AbortSignal.any([signal, dragging.signal]) };
    let moved = false;
    page.setPointerCapture(down.pointerId); // the number itself is replaced with every picture
    page.addEventListener("pointermove", (move) => {
      moved ||= Math.abs(move.clientX - down.clientX) > 3;
      if (moved) report({ ...grabbed, turns: (move.clientX - down.clientX) / PIXELS_A_TURN });
    }, options);
    page.addEventListener("pointerup", () => moved || report(grabbed), options);
    page.addEventListener("lostpointercapture", () => dragging.abort(), options);
  }, { signal });
}

/** A kernel that is busy or gone cannot say so. After any use of the explorer, it must answer a ping in time. */
function watchKernel(model, el, signal) {
  let timers = [];
  function answered() {
    timers.forEach(clearTimeout);
    timers = [];
    delete el.dataset.silent;
  }
  function used(event) {
    const explorer = el.closest(".pdetext-explorer");
    if (timers.length || !explorer?.contains(event.target) || event.target.closest(".pdetext-code")) return;
    timers = [
      setTimeout(() => (el.dataset.silent = ""), PING_AFTER + PATIENCE),
      setTimeout(() => model.send("ping"), PING_AFTER),
    ];
  }
  for (const type of ["input", "change", "pointerup", "keyup"]) {
    document.addEventListener(type, used, { capture: true, signal });
  }
  model.on("msg:custom", answered);
  signal.addEventListener("abort", answered);
}

function addCopyButton(model, el) {
  const box = el.appendChild(document.createElement("div"));
  box.className = "pdetext-code";
  const button = box.appendChild(document.createElement("button"));
  const listing = box.appendChild(document.createElement("pre"));
  button.className = "jupyter-button";
  button.textContent = "Copy Python";
  listing.hidden = true;
  button.addEventListener("click", async () => {
    listing.hidden = !listing.hidden;
    button.textContent = listing.hidden ? "Copy Python" : "Hide Python";
    if (listing.hidden) return;
    try {
      await navigator.clipboard.writeText(model.get("code"));
      button.textContent = "Copied. Hide";
    } catch {
      getSelection().selectAllChildren(listing); // browsers keep the clipboard from pages that are not secure
    }
  });
  return listing;
}

async function render({ model, el }) {
  el.classList.add("pdetext-canvas", "mathjax_ignore", "tex2jax_ignore");
  const closing = new AbortController();
  const notice = el.appendChild(document.createElement("div"));
  notice.className = "pdetext-notice";
  notice.textContent =
    "This picture is old: the kernel does not answer. If a cell is running, wait for it or interrupt it. " +
    "If the kernel was restarted, run the cells up to this one again.";
  const page = el.appendChild(document.createElement("div"));
  const listing = addCopyButton(model, el);
  watchGestures(model, page, closing.signal);
  watchKernel(model, el, closing.signal);

  globalThis.pdetextPlotly ??= unzipPlotly(model.get("plotly"));
  const plots = plotter(await globalThis.pdetextPlotly, page);
  let drawn, timer;
  function draw() {
    if (model.get("html") !== drawn) {
      page.innerHTML = drawn = model.get("html");
      plots.fill();
    }
    listing.textContent = model.get("code");
    el.dataset.status = model.get("status");
  }
  // Of several pictures that arrive together, only the last is drawn.
  function schedule() {
    clearTimeout(timer);
    timer = setTimeout(draw);
  }
  for (const name of ["html", "code", "status"]) model.on(`change:${name}`, schedule);
  // A notebook attaches a cell only as it scrolls into view, and until then nothing has a size.
  const sizes = new ResizeObserver(plots.fill);
  sizes.observe(page);
  draw();

  return () => {
    clearTimeout(timer);
    closing.abort();
    sizes.disconnect();
    plots.purge();
  };
}

export default { render };
