// The start of the script. A saved page holds its periods; a served one asks for them.
import { Live } from "./live.js";
import { Page } from "./page.js";
import { unpackPeriod } from "./periods.js";

const data = JSON.parse(document.getElementById("data").textContent);
const wholePage = new Page();
await wholePage.setView(data);
wholePage.periods = await Promise.all((data.periods ?? []).map((period) => unpackPeriod(period)));
wholePage.draw();
if (data.run) new Live(wholePage, data.run);
