// Making elements, and changing them without disturbing what the reader has selected.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const button = (text, label, onclick) =>
  element("button", { className: "button", ariaLabel: label, title: label, onclick }, text);

// Asking for the selection makes the browser lay the page out, which is too slow to do for every cell.
let selectedRange = null;
document.addEventListener("selectionchange", () => {
  selectedRange = getSelection().isCollapsed ? null : getSelection().getRangeAt(0);
});

// Selected text is held as it is, so that it can be copied. It is dimmed while it is out of date.
export function setText(node, text) {
  const held = node.textContent !== text && Boolean(selectedRange?.intersectsNode(node));
  if (held !== node.classList.contains("held")) node.classList.toggle("held");
  if (!held && node.textContent !== text) node.textContent = text;
}

// Gives `shown` the children of `fresh`, and keeps in place each one that is the same in both.
export function morph(shown, fresh) {
  const [old, wanted] = [[...shown.children], [...fresh.children]];
  const isSame = (a, b) => a.tagName === b.tagName && a.textContent === b.textContent;
  wanted.forEach((child, index) => {
    const same = old.findIndex((each) => isSame(each, child));
    for (const gone of old.splice(0, same)) gone.remove();
    const isKeptForLater = same < 0 && old[0] && wanted.slice(index + 1).some((later) => isSame(old[0], later));
    if (!old[0] || isKeptForLater || old[0].tagName !== child.tagName || old[0].id !== child.id) {
      shown.insertBefore(child, old[0] ?? null);
      return;
    }
    const kept = old.shift();
    kept.className = child.className;
    if (child.children.length && kept.children.length) morph(kept, child);
    else if (child.children.length) kept.replaceChildren(...child.children);
    else setText(kept, child.textContent);
  });
  for (const gone of old) gone.remove();
}

export function morphHtml(shown, html) {
  morph(shown, element("template", { innerHTML: html }).content);
}

// One entry of a legend. `paint` is a CSS background, and `shape` a class of .key.
export function legendKey(label, paint, shape = "") {
  const sample = element("i", { className: `key ${shape}` });
  sample.style.setProperty("--paint", paint);
  return element("span", {}, sample, label);
}

export const legend = (...keys) => element("div", { className: "legend" }, ...keys);

export function checkbox(label, checked, onchange) {
  const box = element("input", { type: "checkbox", checked, onchange: () => onchange(box.checked) });
  return element("label", {}, box, label);
}
