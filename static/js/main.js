import "./controls.js";
import "./failures.js";
import "./filters.js";
import "./json.js";
import "./live.js";
