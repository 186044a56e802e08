// A turn's blocks as rectangles, with areas in proportion to their tokens.

// In pixels.
const SMALLEST_TILE = 3, LINE_HEIGHT = 14;

// Bruls, Huizing and van Wijk's squarified layout. Items go into a strip along the box's shorter
// side, largest first, for as long as that makes the strip's worst rectangle more nearly square.
function squarify(items, box) {
  const queue = items.filter(item => item.tokens > 0).sort((a, b) => b.tokens - a.tokens);
  const scale = (box.width * box.height) / sum(queue.map(item => item.tokens));
  const placed = [];
  let { left, top, width, height } = box;
  for (let start = 0; start < queue.length; ) {
    const side = Math.min(width, height);
    const worstRatio = (area, last) =>
      Math.max((side ** 2 * queue[start].tokens * scale) / area ** 2, area ** 2 / (side ** 2 * last));
    let end = start, area = 0;
    for (let best = Infinity; end < queue.length; end++) {
      const next = queue[end].tokens * scale, ratio = worstRatio(area + next, next);
      if (ratio > best) break;
      [area, best] = [area + next, ratio];
    }
    const depth = area / side, isColumn = width >= height;
    let along = isColumn ? top : left;
    for (const item of queue.slice(start, end)) {
      const length = (item.tokens * scale) / depth;
      const shape = isColumn
        ? { left, top: along, width: depth, height: length }
        : { left: along, top, width: length, height: depth };
      placed.push([item, shape]);
      along += length;
    }
    if (isColumn) [left, width] = [left + depth, width - depth];
    else [top, height] = [top + depth, height - depth];
    start = end;
  }
  return placed;
}

function grouped(entries, field) {
  const groups = new Map();
  for (const entry of entries) {
    const name = entry.block[field];
    if (!groups.has(name)) groups.set(name, { name, entries: [], tokens: 0 });
    groups.get(name).entries.push(entry);
    groups.get(name).tokens += entry.tokens;
  }
  return [...groups.values()];
}

function placedAt(element, shape) {
  for (const [side, pixels] of Object.entries(shape)) element.style[side] = `${pixels}px`;
  return element;
}

function tileOf(entry, shape, onChoose) {
  const { block, tokens } = entry;
  const tile = make("button", {
    className: block.part + (block.change ? " marked" : ""),
    title: describeEntry(entry),
    ariaLabel: describeEntry(entry),
    onclick: () => onChoose(entry),
  });
  if (shape.width >= 40 && shape.height >= 20) {
    tile.append(make("b", {}, whole(tokens)));
    // A call's name may break after its bracket and after each argument's name.
    const words = block.title.replace(/^result of /, "").split(/(?<=[(=])/);
    const lines = Math.floor((shape.height - 4) / LINE_HEIGHT) - 1;
    const style = `-webkit-line-clamp: ${lines}`;
    if (lines > 0 && shape.width >= 56) tile.append(make("span", { style }, words.flatMap(word => [word, make("wbr")])));
  }
  return placedAt(tile, shape);
}

// Draws the parts, then each tool's results, then the blocks. Returns each entry's tile.
// A block too small to see has none, and shows as the plain colour of its part.
function drawTreemap(container, entries, onChoose) {
  const box = { left: 0, top: 0, width: container.clientWidth, height: container.clientHeight };
  const grounds = [], tiles = new Map();
  for (const [part, partShape] of box.width ? squarify(grouped(entries, "part"), box) : []) {
    grounds.push(placedAt(make("div", { className: part.name }), partShape));
    for (const [group, groupShape] of squarify(grouped(part.entries, "group"), partShape)) {
      for (const [entry, shape] of squarify(group.entries, groupShape)) {
        if (Math.min(shape.width, shape.height) < SMALLEST_TILE) continue;
        tiles.set(entry, tileOf(entry, shape, onChoose));
      }
    }
  }
  container.replaceChildren(...grounds, ...tiles.values());
  return tiles;
}
