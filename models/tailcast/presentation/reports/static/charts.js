// Draws each chart from the JSON beside it, one at a time so that the page stays responsive.
(async () => {
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
  };
  // On a touch screen, dragging must scroll the page.
  const touch = matchMedia("(pointer: coarse)").matches;
  for (const plot of document.querySelectorAll(".plot")) {
    const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
    // The height comes from the element, or plotly would stop following the window's width.
    delete layout.height;
    if (touch) layout.dragmode = false;
    await Plotly.newPlot(plot, data, layout, touch ? { ...config, displayModeBar: false } : config);
    // A legend that wraps onto many lines would squeeze the plot.
    const extra = (plot.querySelector(".legend .bg")?.getBBox().height ?? 0) - 30;
    if (extra > 25) {
      plot.style.height = `${plot.offsetHeight + extra}px`;
      await Plotly.relayout(plot, { autosize: true });
    }
    plot.classList.add("drawn");
    await new Promise((resolve) => setTimeout(resolve));
  }
})();
