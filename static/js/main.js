import "./controls.js";
import "./failures.js";
import "./filters.js";
import "./live.js";
