// The run page. The server draws the waterfall; these modules say what to draw, and keep the reader's place in it.
import "./waterfall/clock.js";
import "./waterfall/commands.js";
import "./waterfall/pointer.js";
import "./waterfall/splitters.js";
