// The trials behind a point of a curve, and the one that is chosen among them.

function scoreOf({ score, failure }) {
  if (score === null) return "not judged";
  // Rounding never makes a score full.
  return (failure ? Math.min(score, 0.99) : score).toFixed(2);
}

function showTrial(container, trial, name) {
  const reason = storedText(trial.reason).text;
  const tag = trial.failure ?? (trial.score === null ? "stale recording" : "");
  const className = trial.failure ? "bad" : "warn";
  container.replaceChildren(
    ...[
      make("h4", {}, `${name}: ${trial.score === null ? "not judged" : `scored ${scoreOf(trial)}`}`),
      tag && make("p", { className }, make("b", {}, reason ? `${tag}:` : tag), ` ${reason}`),
      trial.output && muted("The system returned:"),
      ...textElements(trial.output),
      trial.trace === null && muted("No request of this trial was seen."),
    ].filter(Boolean),
  );
  explore(container, trial.trace, "What the model read and said");
}

function trialRow(trial, name, onclick) {
  const figures = [scoreOf(trial), trial.failure ?? "-", whole(trial.peak), whole(trial.tokens)];
  const label = make("th", { className: "label", scope: "row" }, make("button", { onclick }, name));
  return make("tr", {}, label, figures.map(figure => make("td", {}, figure)));
}

// A chart of two curves lists the trials that both have at that length.
function listTrials(container, curves, length) {
  const chosen = make("div", { className: "trial" }), body = withArrowKeys(make("tbody"));
  let total = 0;
  for (const curve of curves) {
    const point = curve.points.find(each => each.length === length);
    total += point?.count ?? 0;
    for (const trial of point?.trials ?? []) {
      const parts = [curves.length > 1 && curve.name, curve.cases[trial.case], `repeat ${trial.repeat}`];
      const name = parts.filter(Boolean).join(", ");
      const choose = event => {
        press([...body.querySelectorAll("button")], event.currentTarget);
        showTrial(chosen, trial, name);
      };
      body.append(trialRow(trial, name, choose));
    }
  }
  const some = body.rows.length < total ? `: the ${whole(body.rows.length)} with the lowest scores` : "";
  const headers = ["score", "failure", "peak", "tokens"].map(header => make("th", {}, header));
  const head = make("thead", {}, make("tr", {}, make("th", { className: "label" }, "trial"), headers));
  container.replaceChildren(
    make("h4", { role: "status" }, `${counted(total, "trial")} at length ${whole(length)}${some}`),
    make("div", { className: "fit" }, make("table", {}, head, body)),
    chosen,
  );
  body.querySelector("button")?.click();
  fitTables();
}

// The first point with the lowest score. Where none has a score under 1, it is the longest.
function worstPoint(curves) {
  const points = curves.flatMap(curve => curve.points).sort((one, other) => one.length - other.length);
  const lowest = Math.min(...points.map(point => point.score ?? 1));
  return lowest < 1 ? points.find(point => point.score === lowest) : points.at(-1);
}

const curvesOf = (figure, test) => figure.dataset.curves.split(",").map(place => test.curves[place]).filter(Boolean);

// In a test that has failed, the first chart with the worst point opens at it.
function connectCharts(figures, test, hasFailed) {
  const worst = hasFailed && worstPoint(test.curves);
  const opened = figures.find(figure => curvesOf(figure, test).some(curve => curve.points.includes(worst)));
  for (const figure of figures) connectChart(figure, curvesOf(figure, test), figure === opened ? worst : null);
}

function connectChart(figure, curves, opening) {
  const points = [...figure.querySelectorAll(".point")];
  if (!curves.length) return points.forEach(point => (point.disabled = true));
  const container = make("div", { className: "trials" });
  figure.parentElement.append(container);
  figure.querySelector("figcaption").append(make("b", {}, " Choose a point to see its trials."));
  withArrowKeys(figure);
  const choose = length => {
    press(points, points.find(point => Number(point.dataset.length) === length));
    listTrials(container, curves, length);
  };
  if (opening) choose(opening.length);
  else press(points, null);
  for (const point of points) {
    point.onclick = () => {
      choose(Number(point.dataset.length));
      container.firstChild.scrollIntoView({ block: "nearest" });
    };
  }
}
