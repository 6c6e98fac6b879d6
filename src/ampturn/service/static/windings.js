// A section through the limbs, with every disk coloured by a value.

const WIDTH = 560, HEIGHT = 330, TOP = 20, BOTTOM = 52;

export function number(value, digits = 3) {
  const size = Math.abs(value);
  if (size && size < 1e-3) return value.toExponential(digits - 2);
  return value.toLocaleString("en", {maximumSignificantDigits: digits});
}

function add(parent, tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== undefined) node.textContent = text;
  return parent.appendChild(node);
}

// Blue for compression, orange for tension.
function colour(share) {
  const end = share < 0 ? [22, 78, 150] : [196, 58, 14];
  return `rgb(${end.map((c) => Math.round(248 + (c - 248) * Math.abs(share)))})`;
}

// The disk with the largest value, from values[winding][phase][disk].
export function worst(values) {
  let found = {value: 0, place: "no load"};
  for (const [winding, phases] of Object.entries(values))
    phases.forEach((disks, phase) => disks.forEach((value, disk) => {
      if (Math.abs(value) > Math.abs(found.value))
        found = {value, place: `${winding}, phase ${"ABC"[phase]}, disk ${disk + 1}`};
    }));
  return found;
}

// Lays the unit out in `svg`, and returns the function that colours it.
export function picture(svg, unit, label, signed = true) {
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  const pitch = WIDTH / unit.phases, tall = HEIGHT - TOP - BOTTOM;
  // The limb is drawn narrow, to leave the room to the windings.
  const hidden = 0.42 * unit.limb_width_m;
  const outer = Math.max(...unit.windings.map((winding) => winding.outer_radius_m));
  const across = (radius) => Math.min(0.41 * pitch, 130) * (radius - hidden) / (outer - hidden);
  const down = (z) => TOP + tall * (0.5 - z / unit.window_height_m);
  const disks = [];
  for (let phase = 0; phase < unit.phases; phase++) {
    const centre = pitch * (phase + 0.5), half = across(unit.limb_width_m / 2);
    add(svg, "rect", {class: "core", x: centre - half, y: TOP, width: 2 * half, height: tall});
    add(svg, "text", {x: centre, y: TOP + tall + 14, "text-anchor": "middle"}, `Phase ${"ABC"[phase]}`);
    for (const winding of unit.windings) {
      const from = across(winding.inner_radius_m), width = across(winding.outer_radius_m) - from;
      winding.disk_top_m.forEach((top, disk) => {
        const y = down(top), next = winding.disk_top_m[disk + 1] ?? winding.disk_bottom_m[disk];
        const group = add(svg, "g", {class: "disk", fill: colour(0), "shape-rendering": "crispEdges"});
        for (const x of [centre - from - width, centre + from])
          add(group, "rect", {x, y, width, height: down(next) - y});
        disks.push({group, tip: add(group, "title", {}), name: winding.name, phase, disk});
      });
    }
  }
  add(svg, "text", {x: 4, y: 12}, `From the limb outwards: ${unit.windings.map((w) => w.name).join(", ")}`);
  for (let step = 0; step < 40; step++) {
    const fill = colour(signed ? step / 19.5 - 1 : step / 39);
    add(svg, "rect", {x: 200 + 4 * step, y: HEIGHT - 22, width: 4.5, height: 12, fill});
  }
  const low = add(svg, "text", {x: 194, y: HEIGHT - 12, "text-anchor": "end"});
  const high = add(svg, "text", {x: 367, y: HEIGHT - 12});

  return (values, least = 0) => {
    const found = worst(values), scale = Math.max(Math.abs(found.value), least);
    for (const {group, tip, name, phase, disk} of disks) {
      const value = values[name][phase][disk];
      group.setAttribute("fill", colour(scale && value / scale));
      tip.textContent = `${name}, phase ${"ABC"[phase]}, disk ${disk + 1}: ${number(value)} ${label}`;
    }
    low.textContent = signed ? `compression ${number(scale)} ${label}` : "0";
    high.textContent = `${signed ? "tension " : ""}${number(scale)} ${label}`;
    svg.setAttribute("aria-label", `Largest: ${number(found.value)} ${label} on ${found.place}`);
    return found;
  };
}
