"use strict";
// What the other scripts share: the page's data, and ways to make and arrange elements.

const data = JSON.parse(document.getElementById("data").textContent);
const LEFT_OUT = "to keep this page under 10 MB";
const NO_TEXT = "The page keeps no text, because context_store_text is false.";
const keepsText = !("noText" in document.body.dataset);

// A string among the children becomes a text node, so users' text cannot become markup.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const muted = text => make("p", { className: "muted" }, text);
const whole = number => Math.round(number).toLocaleString("en-US");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const sum = numbers => numbers.reduce((total, number) => total + number, 0);

function percent(part, total) {
  const share = total ? part / total : 0;
  if (share > 0 && share < 0.01) return "under 1%";
  return share > 0.99 && share < 1 ? "over 99%" : `${Math.round(100 * share)}%`;
}

function storedText(key) {
  const [isWhole, ...pieces] = data.texts[key] ?? [key === ""];
  return { text: pieces.map(place => data.pieces[place]).join(""), isWhole: Boolean(isWhole) };
}

// The elements that show a text. `fill` may mark parts of it.
function textElements(key, fill = text => [text]) {
  const { text, isWhole } = storedText(key);
  const rest = text ? `The rest is left out, ${LEFT_OUT}.` : `The text is left out, ${LEFT_OUT}.`;
  return [text && make("pre", { tabIndex: 0 }, fill(text)), !isWhole && muted(rest)].filter(Boolean);
}

// Of a row of buttons, the pressed one alone is in the tab order.
function press(buttons, pressed) {
  const stop = buttons.includes(pressed) ? pressed : buttons[0];
  for (const button of buttons) {
    button.ariaPressed = button === pressed;
    button.tabIndex = button === stop ? 0 : -1;
  }
}

// The arrow keys, Home and End choose among the container's buttons.
function withArrowKeys(container, selector = "button", choose = button => (button.focus(), button.click())) {
  container.addEventListener("keydown", event => {
    const buttons = [...container.querySelectorAll(selector)];
    const at = buttons.indexOf(event.target);
    const places = { ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1 };
    const place = { ...places, Home: 0, End: buttons.length - 1 }[event.key];
    if (at < 0 || place === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (buttons[place]) choose(buttons[place]);
  });
  return container;
}

// A table that is wider than its place is stacked, so that no figure is cut off.
function fitTables() {
  for (const table of document.querySelectorAll(":is(nav, article:not([hidden])) .fit > table")) {
    table.classList.remove("stacked");
    if (table.offsetWidth <= table.parentElement.clientWidth) continue;
    const [headers, ...rows] = table.rows;
    for (const row of rows) {
      for (const cell of row.cells) cell.dataset.header = headers.cells[cell.cellIndex].textContent;
    }
    table.classList.add("stacked");
  }
}
