// The SQL editor: Ace, bound to the form's hidden field. Its colours are in `insights.css`.
import { completer, hasClue } from "./completion.js";

export const field = document.getElementById("query").elements.sql;
export const editor = ace.edit("editor", {
  mode: "ace/mode/pgsql",
  theme: { cssClass: "ace-stepwell" },
  minLines: 8,
  maxLines: 16,
  tabSize: 2,
  wrap: true,
  newLineMode: "unix",
  useWorker: false,
  showPrintMargin: false,
  showFoldWidgets: false,
  highlightActiveLine: false,
  enableMobileMenu: false,
  enableKeyboardAccessibility: true,
  enableBasicAutocompletion: [completer],
  textInputAriaLabel: "SQL",
  placeholder: "SELECT status, count(*) FROM function_runs GROUP BY 1",
});
editor.renderer.setScrollMargin(8, 8);
editor.renderer.setPadding(8);
editor.renderer.$gutter.tabIndex = -1;
// These would take the browser's own shortcuts, for dialogs that are not loaded.
editor.commands.removeCommands(Object.fromEntries(["find", "findnext", "findprevious", "replace", "gotoline", "showSettingsMenu", "openCommandPalette"].map((name) => [name, name])));

// Nothing is chosen in a list that opened by itself, so Enter after a word of one's own is a new line. Tab takes the first.
const suggestions = ace.require("ace/autocomplete").Autocomplete.for(editor);
suggestions.keyboardHandler.bindKey("Tab", () => suggestions.insertMatch(suggestions.popup?.getData(Math.max(suggestions.popup.getRow(), 0))));
// Ace's own live list only narrows, a moment later, so it goes stale when the place changes, as on opening a quote.
editor.commands.on("afterExec", ({ command, args }) => {
  const isTyping = command.name === "insertstring" && args.length === 1;
  if (isTyping && hasClue(editor)) Object.assign(suggestions, { autoSelect: false }).showPopup(editor);
  else if (command.name === "insertstring") suggestions.detach();
});

// What was typed is kept with the page's entry in the browser's history, so Back and reloading lose nothing.
editor.session.setValue(history.state?.sql ?? field.value);
editor.navigateFileEnd();
field.value = editor.getValue();

let mark, keeping;
editor.on("change", () => {
  field.value = editor.getValue().toWellFormed();
  clearMark();
  clearTimeout(keeping);
  keeping = setTimeout(keep, 300);
});
editor.on("blur", () => keep());

export function keep(address = location.href) {
  history.replaceState({ sql: field.value }, "", address);
}

export function clearMark() {
  if (!mark) return;
  editor.session.removeMarker(mark.id);
  editor.session.removeGutterDecoration(mark.row, "has-problem");
  mark = null;
}

/** PostgreSQL counts characters from 1, and Ace counts UTF-16 units from 0. */
export function pointAt(position) {
  const text = editor.getValue();
  const last = Math.max(text.trimEnd().length - 1, 0);
  const cursor = [...text].slice(0, position - 1).join("").length;
  const start = Math.min(cursor, last); // an unfinished query is marked at its end
  const [word] = text.slice(start).match(/^(?:[\p{L}\p{N}_.]+|[^]?)/u);
  const [from, to] = [start, start + word.length].map((index) => editor.session.doc.indexToPosition(index));
  clearMark();
  mark = { id: editor.session.addMarker(ace.Range.fromPoints(from, to), "problem-mark", "text"), row: from.row };
  editor.session.addGutterDecoration(from.row, "has-problem");
  editor.clearSelection();
  editor.moveCursorToPosition(editor.session.doc.indexToPosition(cursor));
  editor.renderer.scrollCursorIntoView();
  editor.focus();
}

export function insert(text) {
  const { row, column } = editor.getSelectionRange().start;
  const followsWord = /[\w')*]$/.test(editor.session.getLine(row).slice(0, column));
  editor.insert(followsWord ? ` ${text}` : text);
  editor.focus();
}
