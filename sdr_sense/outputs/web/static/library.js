// Loads BokehJS. A saved page carries it deflated, which makes it a quarter of the size.
import { element } from "./dom.js";

export async function inflate(base64) {
  const text = atob(base64);
  const deflated = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) deflated[index] = text.charCodeAt(index);
  return new Response(new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

// Running the library holds up the page, so the answer is painted first. A hidden page gets no frames.
if (!document.hidden) await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
const library = document.getElementById("library");
if (library.href) await new Promise((onload) => document.body.append(element("script", { src: library.href, onload })));
else document.body.append(element("script", {}, new TextDecoder().decode(await inflate(library.text))));
Bokeh.logger.set_level("warn");
