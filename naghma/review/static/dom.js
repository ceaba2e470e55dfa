// Names and labels come from people's files, so they enter the page as text nodes and never as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Isolated, so that a Persian name does not reorder the words around it.
export const named = (text) => make("bdi", {}, text);
