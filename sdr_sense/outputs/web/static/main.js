// The start of the script. A saved page holds its data; a served one asks for it.
import { Live } from "./live.js";
import { Page } from "./page.js";
import { unpackPeriod } from "./periods.js";

const data = JSON.parse(document.getElementById("data").textContent);
const wholePage = new Page();
if (data.run) {
  new Live(wholePage, data.run);
} else {
  await wholePage.setView(data);
  wholePage.periods = await Promise.all(data.periods.map((period) => unpackPeriod(period)));
  wholePage.draw();
}
