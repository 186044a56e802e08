// One block's text, with what is new in it. An entry is a block with its tokens in one turn.

function describeEntry({ block, tokens }) {
  const change = block.change ? `, ${block.change.kind}` : "";
  return `${block.title}, ${counted(tokens, "token")}${change}`;
}

function withMarks(text, passages) {
  const spans = passages
    .map(passage => [text.indexOf(passage), passage.length])
    // A passage that occurs twice may be new in either place.
    .filter(([at, length]) => at >= 0 && length && text.lastIndexOf(text.substr(at, length)) === at)
    .sort(([one], [other]) => one - other);
  const nodes = [];
  let reached = 0;
  for (const [at, length] of spans) {
    if (at < reached) continue;
    nodes.push(text.slice(reached, at), make("mark", {}, text.substr(at, length)));
    reached = at + length;
  }
  return [...nodes, text.slice(reached)];
}

function diffElement(key) {
  const lines = storedText(key).text.split("\n").filter(Boolean);
  const shown = line => [make({ "+": "ins", "-": "del" }[line[0]] ?? "span", {}, line), "\n"];
  return lines.length ? make("pre", { className: "diff", tabIndex: 0 }, lines.flatMap(shown)) : null;
}

// A tool's definition is one line of JSON. Its descriptions read better with their line breaks.
function laidOut(definition) {
  try {
    return JSON.stringify(JSON.parse(definition), null, 1).replace(/\\(.)/g, (escape, letter) => ({ n: "\n", '"': '"' })[letter] ?? escape);
  } catch {
    return definition;
  }
}

function blockText(block) {
  if (!block.characters) return [muted("This block has no text that the page can show.")];
  if (!keepsText) return [muted(NO_TEXT)];
  const added = (block.change?.added ?? []).map(key => storedText(key).text);
  return textElements(block.text, text => withMarks(block.part === "tools" ? laidOut(text) : text, added));
}

function showBlock(container, { block, tokens }, context) {
  const size = `${counted(tokens, "token")}, ${percent(tokens, context)} of this turn`;
  const facts = [size, block.characters && counted(block.characters, "character"), block.place];
  const { change } = block;
  container.replaceChildren(
    ...[
      make("h4", {}, block.title),
      muted(facts.filter(Boolean).join(" \u00b7 ")),
      change && make("p", { className: "bad" }, make("b", {}, `${change.kind}:`), ` ${change.note}`),
      ...blockText(block),
    ].filter(Boolean),
  );
  const mark = container.querySelector("mark"), text = container.querySelector("pre");
  const diff = change && diffElement(change.diff);
  // Marks show what was added, so the diff is needed only where they cannot tell it all.
  if (diff && (!mark || diff.querySelector("del"))) container.querySelector(".bad").after(diff);
  if (mark) text.scrollTop = mark.offsetTop - text.offsetTop - 40;
}

// Every block in order, under its title. The text is filled in when the list is first opened.
function foldedBlocks(summary, blocks, open) {
  const details = make("details", { open }, make("summary", {}, summary));
  const fill = () => {
    if (!details.open || details.children.length > 1) return;
    for (const block of blocks) {
      const place = block.place && make("span", { className: "muted" }, ` (${block.place})`);
      details.append(make("h4", {}, block.title, place), ...blockText(block));
    }
  };
  details.ontoggle = fill;
  fill();
  return details;
}
