import "./controls.js";
import "./events.js";
import "./failures.js";
import "./filters.js";
import "./finder.js";
import "./json.js";
import "./live.js";
import "./selection.js";
