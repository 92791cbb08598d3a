const CONFIG = { displaylogo: false, typesetMath: false, modeBarButtons: [["toImage", "resetScale2d"]] };

function render({ model, el }) {
  const plot = el.appendChild(document.createElement("div"));
  el.classList.add("pdetext-canvas");
  let drawn = "";
  let timer;

  function draw() {
    const figure = model.get("figure");
    if (figure !== drawn) {
      if (!globalThis.pdetextPlotly) return;
      const { data, layout } = JSON.parse((drawn = figure));
      globalThis.pdetextPlotly.react(plot, data, layout, CONFIG);
    }
    el.dataset.status = model.get("status");
  }

  // Of several pictures that arrive together, only the last is drawn.
  function schedule() {
    clearTimeout(timer);
    timer = setTimeout(draw);
  }

  model.on("change:figure", schedule);
  model.on("change:status", schedule);
  model.on("msg:custom", (_, [script]) => {
    if (!globalThis.pdetextPlotly) {
      const module = { exports: {} };
      new Function("module", "exports", new TextDecoder().decode(script))(module, module.exports);
      globalThis.pdetextPlotly = module.exports;
    }
    schedule();
  });
  if (!globalThis.pdetextPlotly) model.send("plotly");
  schedule();

  return () => {
    clearTimeout(timer);
    globalThis.pdetextPlotly?.purge(plot);
  };
}

export default { render };
