// Pages describe themselves with `h`, and `draw` changes only what differs: so focus, selection and
// half-typed text survive every refresh. A string only ever becomes a text node.

const drawn = new WeakMap();

export function h(tag, props, ...children) {
  return { tag, props: props ?? {}, children };
}

// A child is known by its `key`, or else by its place, which an absent sibling still takes up.
function* keyed(children, path = "") {
  for (const [index, child] of children.entries()) {
    const place = `${path}.${index}`;
    if (Array.isArray(child)) yield* keyed(child, place);
    else if (child?.tag) yield [`${child.props.key ?? place} ${child.tag}`, child];
    else if (child) yield [place, String(child)];
  }
}

export function draw(parent, ...children) {
  const wanted = new Map(keyed(children));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? (child.tag ? document.createElement(child.tag) : new Text());
    if (child.tag) {
      setProps(node, drawn.get(node)?.props ?? {}, child.props);
      draw(node, ...child.children);
    } else if (node.data !== child) {
      node.data = child;
    }
    drawn.set(node, { key, props: child.props });
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function setProps(element, before, now) {
  for (const name of Object.keys({ ...before, ...now })) {
    const value = now[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) element[name] = value;
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
}
