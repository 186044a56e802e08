// One trace: choose a window, a turn in it, and a block in that.

const PARTS = { system: "system", tools: "tools", history: "history", tool_results: "tool results" };
const MOST_CHANGES = 4, MOST_TURN_LABELS = 20;

const contextOf = turn => sum(turn.parts);
const gainOf = ({ block }) => (block.change ? Math.max(block.change.gain, 1) : 0);
// The largest change, or else the largest block that has text.
const byInterest = (one, other) =>
  gainOf(other) - gainOf(one) ||
  Boolean(other.block.characters) - Boolean(one.block.characters) ||
  other.tokens - one.tokens;

class Explorer {
  constructor(trace, title) {
    this.trace = trace;
    this.heading = make("p", { role: "status" });
    this.turns = withArrowKeys(make("div", { className: "turns", role: "group", ariaLabel: "Turns" }));
    this.parts = make("div", { className: "controls", role: "group", ariaLabel: "Show one part" });
    this.treemap = withArrowKeys(make("div", { className: "treemap", role: "group", ariaLabel: "Blocks" }));
    this.failure = make("div", { className: "controls" });
    this.changes = make("div", { className: "controls changes" });
    this.list = make("select", {
      ariaLabel: "Every block, in the order of reading",
      onchange: () => this.chooseBlock(this.entries[this.list.selectedIndex]),
    });
    this.block = make("div");
    this.notes = make("div");
    this.exchange = make("div");
    this.element = make(
      "section",
      { className: "explorer" },
      make("div", { className: "controls" }, make("h3", {}, title), this.windowList()),
      make(
        "div",
        { className: "panes" },
        make("div", {}, this.turns, this.heading, this.parts, this.treemap),
        make("div", { className: "block" }, this.failure, this.changes, this.list, this.block),
      ),
      this.notes,
      this.exchange,
    );
  }

  // Tiles are placed in pixels, so the element must be in the page first.
  open() {
    const { windows, opening, failure_about: about } = this.trace;
    const [windowPlace, turnPlace, blockPlace] = opening, { name, turns } = windows[windowPlace];
    const goToOpening = () => {
      if (this.windows) this.windows.selectedIndex = windowPlace;
      this.chooseWindow(windowPlace, turnPlace);
      if (this.entries.length) this.chooseBlock(this.entries[blockPlace]);
    };
    const where = `${about} of turn ${whole(turns[turnPlace].number)}${windows.length > 1 ? ` in ${name}` : ""}`;
    if (about) this.failure.append(make("b", {}, "The failure is about"), make("button", { onclick: goToOpening }, where));
    goToOpening();
    let width = this.treemap.clientWidth;
    new ResizeObserver(() => {
      if (width !== (width = this.treemap.clientWidth)) this.drawBlocks();
    }).observe(this.treemap);
  }

  windowList() {
    const { windows, blocks } = this.trace;
    if (windows.length < 2) return null;
    const options = windows.map(each => {
      const peak = Math.max(...each.turns.map(contextOf));
      const hasChanged = each.turns.some(turn => turn.blocks.some(place => blocks[place].change));
      const facts = [each.parent && `under ${each.parent}`, `peak ${whole(peak)}`, hasChanged && "changed"];
      return make("option", {}, `${each.name} (${facts.filter(Boolean).join(", ")})`);
    });
    this.windows = make("select", { onchange: () => this.chooseWindow(this.windows.selectedIndex) }, options);
    return make("label", {}, "Window", this.windows);
  }

  chooseWindow(place, turnPlace) {
    const { turns, turn_count: count, notes } = (this.window = this.trace.windows[place]);
    const contexts = turns.map(contextOf), peak = Math.max(...contexts);
    const labelEvery = Math.ceil(turns.length / (turns.length > MOST_TURN_LABELS ? 8 : MOST_TURN_LABELS));
    const bars = turns.map((turn, at) => {
      const label = `Turn ${whole(turn.number)}, ${counted(contexts[at], "token")}`;
      const segments = Object.keys(PARTS).map((className, part) =>
        make("i", { className, style: `height: ${(100 * turn.parts[part]) / (peak || 1)}%` }),
      );
      const number = at % labelEvery === 0 && make("span", {}, whole(turn.number));
      return make("button", { title: label, ariaLabel: label, onclick: () => this.chooseTurn(at) }, segments, number);
    });
    this.turns.style.setProperty("--turns", turns.length);
    this.turns.replaceChildren(...bars);
    const some = turns.length < count ? [`This long window shows ${turns.length} of its ${whole(count)} turns.`] : [];
    const model = this.window.model && `The model is ${this.window.model}.`;
    this.notes.replaceChildren(muted([...notes, ...some, model, "The split into blocks is estimated."].join(" ")));
    this.entry = null;
    this.chooseTurn(turnPlace ?? contexts.indexOf(peak));
  }

  chooseTurn(place) {
    const turn = (this.turn = this.window.turns[place]), { blocks } = this.trace;
    const context = contextOf(turn), bars = [...this.turns.children];
    press(bars, bars[place]);
    this.entries = turn.blocks.map((at, index) => ({ block: blocks[at], tokens: turn.tokens[index] }));
    const size = `${turn.upper_bound ? "at most " : ""}${counted(context, "token")}`;
    const cached = turn.cache_read ? `, ${percent(turn.cache_read, context)} from the cache (simulated)` : "";
    this.heading.replaceChildren(
      make("b", {}, `Turn ${whole(turn.number)} of ${whole(this.window.turn_count)}: ${size}`),
      make("span", { className: "muted" }, ` (${turn.source})${cached}`),
    );
    this.list.replaceChildren(...this.entries.map(entry => make("option", {}, describeEntry(entry))));
    this.drawParts();
    this.drawChanges();
    this.drawExchange();
    // The same block stays chosen from turn to turn, while it is there.
    const same = this.entries.find(entry => entry.block === this.entry?.block);
    this.entry = same ?? [...this.entries].sort(byInterest)[0];
    this.choosePart(this.turn.parts[Object.keys(PARTS).indexOf(this.part)] ? this.part : null);
    this.showEntry();
  }

  drawParts() {
    const buttons = Object.entries(PARTS).map(([part, name], at) =>
      make(
        "button",
        {
          value: part,
          title: `Show only the ${name}`,
          disabled: !this.turn.parts[at],
          onclick: () => this.choosePart(part === this.part ? null : part),
        },
        make("i", { className: part }),
        `${name} ${whole(this.turn.parts[at])}`,
      ),
    );
    this.parts.replaceChildren(...buttons);
  }

  drawChanges() {
    const changed = this.entries.filter(gainOf).sort(byInterest);
    const since = this.window.compared_with.join(" or ");
    const buttons = changed
      .slice(0, MOST_CHANGES)
      .map(entry => make("button", { onclick: () => this.chooseBlock(entry) }, entry.block.title));
    const more = changed.length - buttons.length;
    let opening = make("b", {}, `Changed since ${since}:`);
    if (!changed.length) {
      // A broken cache fails a test with no block that differs from the baseline's.
      opening = since && !this.trace.failure_about ? muted(`No block here is marked as changed since ${since}.`) : "";
    }
    this.changes.replaceChildren(opening, ...buttons, more ? `and ${whole(more)} more, hatched` : "");
  }

  drawExchange() {
    const { blocks } = this.trace, { reply, output_tokens: tokens } = this.turn;
    const [requestIsOpen, replyIsOpen] = [0, 1].map(at => this.exchange.children[at]?.open);
    const request = this.entries.map(entry => entry.block).filter(block => block.characters);
    const said = reply.map(at => blocks[at]);
    this.exchange.replaceChildren(
      foldedBlocks("The whole request", request, requestIsOpen ?? false),
      said.length
        ? foldedBlocks(`The reply, ${counted(tokens, "token")}`, said, replyIsOpen ?? true)
        : muted("This request got no reply."),
    );
  }

  choosePart(part) {
    this.part = part;
    for (const button of this.parts.children) button.ariaPressed = button.value === part;
    this.drawBlocks();
  }

  drawBlocks() {
    const shown = this.entries.filter(entry => !this.part || entry.block.part === this.part);
    this.tiles = drawTreemap(this.treemap, shown, entry => this.chooseBlock(entry));
    press([...this.tiles.values()], this.tiles.get(this.entry));
  }

  chooseBlock(entry) {
    this.entry = entry;
    if (this.part && entry.block.part !== this.part) this.choosePart(null);
    press([...this.tiles.values()], this.tiles.get(entry));
    this.showEntry();
  }

  showEntry() {
    this.list.selectedIndex = this.entries.indexOf(this.entry);
    if (this.entry) showBlock(this.block, this.entry, contextOf(this.turn));
    else this.block.replaceChildren();
  }
}

// `place` is that of a trace in the data, -1 for one that is left out, and null for none.
function explore(container, place, title) {
  if (place === null) return;
  if (place < 0) return container.append(muted(`Its turns and blocks are left out, ${LEFT_OUT}.`));
  const explorer = new Explorer(data.traces[place], title);
  container.append(explorer.element);
  explorer.open();
}
