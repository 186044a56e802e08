// The index: its filters, and the one test that is shown below it.

const articles = [...document.querySelectorAll("article")];
const rows = [...document.querySelectorAll("nav tbody tr")];
const groupButtons = [...document.querySelectorAll(".filters button")];
const search = document.querySelector(".filters input");
const connected = new Set();

const linkOf = row => row.querySelector("a");
const articleOf = row => document.getElementById(linkOf(row).hash.slice(1));

function show(article) {
  for (const each of articles) each.hidden = each !== article;
  for (const row of rows) linkOf(row).ariaCurrent = article && articleOf(row) === article ? "true" : null;
  if (article && !connected.has(article)) {
    connected.add(article);
    const test = data.tests[articles.indexOf(article)];
    explore(article.querySelector(".own"), test.trace, "What filled the context");
    const hasFailed = Boolean(article.querySelector("h2 .bad"));
    connectCharts([...article.querySelectorAll(".curves")], test, hasFailed);
  }
  fitTables();
}

function filter() {
  const { group } = groupButtons.find(button => button.ariaPressed === "true").dataset;
  const sought = search.value.trim().toLowerCase();
  for (const row of rows) {
    const isInGroup = !group || row.dataset.group === group;
    row.hidden = !isInGroup || !linkOf(row).textContent.toLowerCase().includes(sought);
  }
  const listed = rows.filter(row => !row.hidden);
  document.querySelector("nav .none").textContent = listed.length || !rows.length ? "" : "No test matches.";
  if (!listed.some(row => linkOf(row).ariaCurrent)) show(listed.map(articleOf).find(Boolean));
}

function followLink() {
  const article = articles.find(each => `#${each.id}` === location.hash);
  show(article ?? articles[0]);
  article?.querySelector("h2").focus({ preventScroll: true });
  article?.scrollIntoView();
}

for (const button of groupButtons) {
  button.onclick = () => {
    for (const each of groupButtons) each.ariaPressed = each === button;
    filter();
  };
}
search.oninput = filter;
// Enter opens a test, so here the arrow keys only move.
withArrowKeys(document.querySelector("nav tbody"), "tr:not([hidden]) a[href]", link => link.focus());
for (const row of rows) {
  if (!articleOf(row)) linkOf(row).removeAttribute("href");
  // A filter may have hidden the test that the address already names.
  linkOf(row).onclick = () => {
    if (linkOf(row).hash === location.hash) followLink();
  };
}
document.querySelector(".filters").hidden = !rows.length;
addEventListener("hashchange", followLink);
addEventListener("resize", fitTables);
document.addEventListener("toggle", fitTables, true);
followLink();
