const shorter = document.getElementById("shorter");
shorter?.querySelector("button").addEventListener("click", async () => {
  const status = shorter.querySelector("[role=status]");
  try {
    await navigator.clipboard.writeText(readData(shorter));
    status.textContent = "Copied.";
  } catch {
    getSelection().selectAllChildren(shorter.querySelector("blockquote"));
    status.textContent = "The browser would not copy it, so it is selected.";
  }
});
