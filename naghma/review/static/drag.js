// Tells a click from a drag on an element that shows a stretch of time, and gives both in seconds.

const LEAST_DRAG_PX = 4;

// `extent()` is the passage that the element shows. `begin(target, seconds)` returns the handlers `click`, `move`
// and `drop` for one press; `move` and `drop` get the seconds under the pointer.
export function onPress(element, extent, begin) {
  element.onpointerdown = (down) => {
    if (down.button) return;
    const { start_s, end_s } = extent();
    const seconds = ({ clientX }) => {
      const { left, width } = element.getBoundingClientRect();
      return start_s + (end_s - start_s) * Math.max(0, Math.min(1, (clientX - left) / width));
    };
    const { click, move, drop } = begin(down.target, seconds(down));
    let dragged = false;
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (event) => {
      dragged ||= Math.abs(event.clientX - down.clientX) >= LEAST_DRAG_PX;
      if (dragged) move(seconds(event));
    };
    element.onpointerup = (event) => (dragged ? drop(seconds(event)) : click());
    element.onlostpointercapture = () => {
      element.onpointermove = element.onpointerup = null;
    };
  };
}

// The passage between two moments. Labels hold for whole seconds, so it is rounded to those, and lasts at least one.
export function between(one, other, duration_s) {
  const start_s = Math.max(0, Math.min(Math.round(Math.min(one, other)), Math.ceil(duration_s) - 1));
  return { start_s, end_s: Math.min(Math.max(Math.round(Math.max(one, other)), start_s + 1), duration_s) };
}
