import { render } from "preact";
import { findToken } from "./state/token";
import { guardAgainstSecondClicks } from "./ui/kit/second-click";
import { App } from "./ui/shell/app";

findToken();
guardAgainstSecondClicks();
render(<App />, document.getElementById("console") ?? document.body);
