"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const words = (elements) => elements.map((e) => e.textContent).join(" ").toLowerCase();
const input = document.getElementById("filter");

const rows = all("#grid tbody tr").map((row) => ({ row, host: row.firstChild.textContent, text: words([row.firstChild, row.lastChild]) }));
const bars = all(".lanes .bar").map((bar) => ({ bar, host: bar.dataset.host, text: bar.title.toLowerCase() }));
const groups = all(".group").map((group) => ({ group, text: words(all(".key", group)), items: all("li", group) }));
const histories = all("#history details").map((history) => ({ history, text: words([history.querySelector("b"), ...all("li", history)]) }));

/* A host stays if every term is in its own text, or in that of a group that holds it. */
function filter() {
  const terms = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (text) => terms.every((term) => text.includes(term));
  const grouped = new Set();
  for (const { group, text, items } of groups) {
    for (const item of items) {
      item.hidden = !matches(text + " " + item.textContent.toLowerCase());
      if (!item.hidden) grouped.add(item.textContent);
    }
    group.hidden = items.every((item) => item.hidden);
  }
  for (const { bar, host, text } of bars) bar.classList.toggle("dim", !grouped.has(host) && !matches(text));
  for (const { row, host, text } of rows) row.hidden = !grouped.has(host) && !matches(text);
  for (const { history, text } of histories) history.hidden = !matches(text);
  const shown = rows.filter(({ row }) => !row.hidden).length;
  document.getElementById("shown").textContent = terms.length ? shown + " of " + rows.length + " hosts" : "";
}

/* The filter is kept in the address, so that a link can carry it. */
function follow() {
  input.value = new URLSearchParams(location.hash.slice(1)).get("filter") ?? "";
  filter();
}

input.addEventListener("input", () => {
  filter();
  history.replaceState(null, "", "#" + new URLSearchParams({ filter: input.value }));
});
addEventListener("hashchange", follow);
input.parentElement.hidden = false;
follow();
