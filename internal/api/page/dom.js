// Views describe elements with h, and render makes the document match by the
// fewest changes, which keeps focus, selection and scrolling across updates.
// Strings only ever become text nodes and attribute values.

// h describes an element. tag may carry classes, as in "td.number". Of attrs,
// key identifies it among its siblings, on* are handlers and --* are CSS
// variables. Children may be nested in arrays; null and false are left out.
export function h(tag, attrs, ...children) {
  const [name, ...classes] = tag.split(".");
  attrs = { ...attrs };
  if (classes.length) attrs.class = [...classes, attrs.class].filter(Boolean).join(" ");
  return { name, attrs, children: flatten(children) };
}

// memo is like h, but calls children only when version, a string, has changed.
export const memo = (tag, version, children) => ({ ...h(tag, { version }), lazy: children });

function flatten(children) {
  return children.flat(Infinity).filter((c) => c != null && c !== false && c !== "").map((c) => (typeof c === "object" ? c : String(c)));
}

// redraw asks for the document to be drawn again, after a change that is not in the URL.
export const redraw = () => dispatchEvent(new Event("redraw"));

const rendered = new WeakMap(); // the attrs that each element was last given

export function render(parent, ...children) {
  patchChildren(parent, flatten(children));
}

function patchChildren(parent, children) {
  if (!children.length && !parent.firstChild) return;
  const keyed = new Map();
  const loose = [];
  for (const node of parent.childNodes) {
    const key = rendered.get(node)?.key;
    if (key === undefined) loose.push(node);
    else keyed.set(key, node);
  }
  const nodes = children.map((child) => {
    const key = child.attrs?.key;
    const old = key === undefined ? loose.shift() : keyed.get(key);
    keyed.delete(key);
    return patch(old, child);
  });
  // Removing first leaves the others, one of which may have the focus, in place.
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else if (node === document.activeElement || node.contains(document.activeElement)) {
      const focused = document.activeElement;
      parent.insertBefore(node, next);
      focused.focus({ preventScroll: true });
    } else parent.insertBefore(node, next);
  }
}

function patch(node, child) {
  if (typeof child === "string") {
    if (node?.nodeType !== Node.TEXT_NODE) return document.createTextNode(child);
    if (node.data !== child) node.data = child;
    return node;
  }
  if (node?.localName !== child.name) node = document.createElement(child.name);
  const before = rendered.get(node) ?? {};
  for (const name in before) if (!(name in child.attrs)) setAttribute(node, name, null);
  for (const name in child.attrs) if (child.attrs[name] !== before[name]) setAttribute(node, name, child.attrs[name]);
  rendered.set(node, child.attrs);
  if (!child.lazy) patchChildren(node, child.children);
  else if (child.attrs.version !== before.version) render(node, child.lazy());
  return node;
}

function setAttribute(node, name, value) {
  if (name === "key" || name === "version") return;
  if (name.startsWith("--")) node.style.setProperty(name, value);
  else if (name.startsWith("on") || (node.localName === "input" && (name === "value" || name === "checked"))) node[name] = value;
  else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
