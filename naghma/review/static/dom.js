// Names and labels come from people's files, so they enter the page as text nodes and never as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Isolated, so that a Persian name does not reorder the words around it.
export const named = (text) => make("bdi", {}, text);

export const joined = (items, separator) => items.flatMap((item) => [separator, item]).slice(1);

// A button that `keys.js` presses for any of `codes`, and that shows the key as `shown`.
export function keyed(codes, shown, properties, ...children) {
  const button = make("button", { type: "button", ...properties }, make("kbd", {}, shown), ...children);
  button.dataset.key = codes;
  return button;
}

// Places an element over the part of its parent that `passage` takes of `extent`.
export function stretch(element, passage, extent) {
  const share = (seconds) => `${(100 * seconds) / (extent.end_s - extent.start_s)}%`;
  element.style.left = share(passage.start_s - extent.start_s);
  element.style.width = share(passage.end_s - passage.start_s);
  return element;
}

// Replaces a menu's options only if they differ, since replacing them closes an open menu.
export function setOptions(menu, values, none) {
  const options = [...(none ? [new Option(none, "")] : []), ...values.map((value) => new Option(value, value))];
  const same =
    options.length === menu.options.length && options.every((each, at) => each.value === menu.options[at].value);
  if (!same) menu.replaceChildren(...options);
}
