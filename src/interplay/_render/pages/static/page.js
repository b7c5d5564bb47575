for (const button of document.querySelectorAll(".unfold")) {
  button.addEventListener("click", () => {
    const rest = button.parentElement.nextElementSibling;
    rest.hidden = false;
    rest.focus({ preventScroll: true });
    button.parentElement.remove();
  });
}

// In a notebook's frame, a link to a section would load the notebook's own address.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.getElementById(link.getAttribute("href").slice(1));
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}
