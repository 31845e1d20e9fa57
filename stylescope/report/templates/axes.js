for (const axis of document.querySelectorAll(".axis")) {
  const { steps, limits } = readData(axis);
  const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`;
  const names = steps.map(({ strength, loops }) =>
    (strength ? `Strength ${signed(strength)}, a push of ${signed(strength * limits[+(strength > 0)])} sd` : "Unsteered")
    + (loops ? "; this reply loops" : ""));
  axis.querySelector(".steps input").value = steps.findIndex(({ strength }) => !strength);
  followSlider(axis, names, (step) => {
    axis.querySelector(".steered").textContent = steps[step].text || "(an empty reply)";
  });
}
