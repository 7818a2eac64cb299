// A saved page carries BokehJS deflated, which makes it a quarter of the size and lets the answer show first.
import { element } from "./dom.js";

export async function inflate(base64) {
  const text = atob(base64);
  const deflated = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) deflated[index] = text.charCodeAt(index);
  return new Response(new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

const packedLibrary = document.getElementById("library");
if (packedLibrary)
  document.body.append(element("script", {}, new TextDecoder().decode(await inflate(packedLibrary.text))));
Bokeh.logger.set_level("warn");
