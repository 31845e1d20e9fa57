function heatMap(figure) {
  const data = readData(figure), n = data.wordings.length;
  const canvas = figure.querySelector("canvas"), tip = figure.querySelector(".tip");
  const KEY = 40, STRIP = 9; // pixels for the colour scale below, and for the clusters' colours along the edges
  let step, left, cell;
  const cosine = (a, b) => (a < b ? cosine(b, a) : data.cosines[step][(a * (a + 1)) / 2 + b]);

  function draw() {
    const width = canvas.clientWidth, side = Math.min(width - STRIP, 600, 44 * n);
    cell = side / n;
    const named = cell >= 10 && width - side > 150;
    left = named ? Math.min(width - side, 290) : STRIP;
    canvas.style.height = `${STRIP + side + KEY}px`;
    const pen = freshPen(canvas);
    const box = (colour, ...place) => {
      pen.fillStyle = colour;
      pen.fillRect(...place);
    };
    pen.translate(left, STRIP);
    pen.textBaseline = "middle";
    for (let row = 0; row < n; row++) {
      for (let across = 0; across < n; across++) {
        const value = cosine(row, across);
        box(value === null ? "#e3e6ea" : data.scale[value + 100], across * cell, row * cell, cell + 0.5, cell + 0.5);
      }
      box(data.colours[row], -STRIP, row * cell, STRIP - 3, cell + 0.5);
      box(data.colours[row], row * cell, -STRIP, cell + 0.5, STRIP - 3);
    }
    if (cell >= 4) {
      for (const end of data.ends) {
        box("#fff", end * cell - 0.5, -STRIP, 1.5, side + STRIP + 1);
        box("#fff", -STRIP, end * cell - 0.5, side + STRIP + 1, 1.5);
      }
    }
    data.scale.forEach((colour, place) => box(colour, side / 2 - 70 + place * 0.7, side + 16, 1.5, 10));
    pen.fillStyle = "#1c2026";
    pen.fillText("+1 the same", side / 2 + 78, side + 22);
    pen.textAlign = "right";
    pen.fillText("opposed −1", side / 2 - 76, side + 22);
    if (!named) return;
    pen.font = pen.font.replace("12px", `${Math.min(13, cell - 0.5)}px`);
    data.wordings.forEach((wording, row) => {
      const letters = [...wording];
      let text = wording;
      while (pen.measureText(text).width > left - STRIP - 6 && letters.pop()) text = `${letters.join("")}…`;
      pen.fillText(text, -STRIP - 5, (row + 0.5) * cell);
    });
  }

  function hover(event) {
    const [across, row] = [event.offsetX - left, event.offsetY - STRIP].map((at) => Math.floor(at / cell));
    if (Math.min(across, row) < 0 || Math.max(across, row) >= n) return (tip.hidden = true);
    const value = cosine(row, across);
    const title = value === null ? "No cosine" : `Cosine ${(value / 100).toFixed(2).replace("-", "−")}`;
    showTip(tip, event.offsetX, event.offsetY, title, `${data.wordings[row]}\n${data.wordings[across]}`);
  }

  canvas.addEventListener("pointermove", hover);
  canvas.addEventListener("pointerdown", hover);
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && (tip.hidden = true));
  followSlider(figure, data.steps, (position) => {
    step = position;
    tip.hidden = true;
    draw();
  });
  addEventListener("resize", draw);
}

function sheetTools(tools) {
  const rows = document.querySelectorAll(".wording"), button = tools.querySelector("button");
  tools.querySelector("input").addEventListener("input", ({ target }) => {
    const wanted = target.value.toLowerCase();
    rows.forEach((row) => (row.hidden = !row.querySelector(".name").textContent.toLowerCase().includes(wanted)));
  });
  button.addEventListener("click", () => {
    const open = button.textContent === "Open all";
    button.textContent = open ? "Close all" : "Open all";
    rows.forEach((row) => (row.open = open));
  });
}

heatMap(document.querySelector(".heat"));
sheetTools(document.querySelector(".tools"));
