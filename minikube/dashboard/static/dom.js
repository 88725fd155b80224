// Building and updating the page. Strings only ever become text nodes, so nobody's text can become markup.

const SVG_TAGS = new Set(["svg", "path", "rect"]);

export const byId = (id) => document.getElementById(id);

/** el("a.name.muted", {href}, "text", child, [more]): attributes are optional, and empty children are dropped. */
export function el(description, ...rest) {
  const [tag, ...classes] = description.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  if (rest[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(rest.shift())) node.setAttribute(name, value);
  }
  node.append(...present(rest));
  return node;
}

/** Give `parent` these children by changing only what differs, so that focus, selection and clicks survive. */
export function show(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((fresh, place) => {
    const old = parent.childNodes[place];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (!old.isEqualNode(fresh)) update(old, fresh);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, fresh) {
  if (old instanceof Text) {
    old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  show(old, ...fresh.childNodes);
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
