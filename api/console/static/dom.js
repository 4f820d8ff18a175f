// Pages describe themselves with `h`, and `draw` changes only what differs: so focus, selection and
// half-typed text survive every refresh. A string only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";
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
    const node = kept.get(key) ?? (child.tag ? create(child.tag, parent) : new Text());
    if (child.tag) {
      const before = drawn.get(node)?.props ?? {};
      setProps(node, before, child.props);
      draw(node, ...child.children);
      // `current` is what a field holds. A select can take it only once it has its options.
      const { current } = child.props;
      if (current !== before.current && current !== node.value) node.value = current ?? "";
    } else if (node.data !== child) {
      node.data = child;
    }
    drawn.set(node, { key, props: child.props });
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(tag, parent) {
  const isDrawing = tag === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function setProps(element, before, now) {
  for (const name of Object.keys({ ...before, ...now })) {
    const value = now[name];
    if (name === "key" || name === "current" || value === before[name]) continue;
    // The page's policy forbids a `style` attribute, and allows the property.
    if (name.startsWith("on") || name === "style") element[name] = value;
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
}
