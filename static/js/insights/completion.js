// What the editor offers at the cursor. The names come from the server; see `insights/workbench/vocabulary.py`.
const KEYWORDS =
  "SELECT,DISTINCT,FROM,WHERE,GROUP BY,HAVING,ORDER BY,LIMIT,OFFSET,WITH,JOIN,LEFT JOIN,CROSS JOIN,LATERAL,USING,UNION ALL,AND,NOT,BETWEEN,LIKE,ILIKE,IS NULL,IS NOT NULL,NULLS LAST,EXISTS,CASE,WHEN,THEN,ELSE,END,ASC,DESC,INTERVAL,FILTER,OVER,PARTITION BY,WITHIN GROUP,TRUE,FALSE";
const FUNCTIONS =
  "count,sum,avg,min,max,round,coalesce,nullif,now,date_trunc,date_bin,extract,to_char,percentile_cont,string_agg,array_agg,row_number,rank,lag,lead,lower,upper,length,split_part,generate_series,jsonb_array_elements,jsonb_array_length,jsonb_object_keys,jsonb_typeof";

const STRING = /'(?:[^']|'')*'/g;
// Whole strings, quoted names and comments are stepped over, so that only one which is still open is captured.
const STILL_OPEN = /'(?:[^']|'')*'(?!')|"[^"]*"|--.*\n|\/\*[^]*?\*\/|(?<open>(?:'|"|--|\/\*)[^]*$)/g;
const PATH = /\bdata(?<steps>(?:\s*->\s*'(?:[^']|'')*')*)\s*->>?\s*$/i;
const COMPARED = /(?<column>\w+)\s*(?:=|<>|!=|(?:not\s+)?(?:i?like|in\s*\((?:\s*'[^']*'\s*,)*))\s*$/i;
const LOOK_BACK = 500;

const read = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
const offer = (values, meta, score = 0) => [...new Set(values)].map((value) => ({ value, meta, score }));
const stepsOf = (expression) => expression.match(STRING) ?? [];

function textBeforeCursor(editor) {
  const text = editor.getValue().slice(0, editor.session.doc.positionToIndex(editor.getCursorPosition()));
  const open = [...text.matchAll(STILL_OPEN)].at(-1)?.groups.open ?? "";
  return { code: text.slice(0, text.length - open.length).slice(-LOOK_BACK), open };
}

/** The keys, as SQL strings, that may follow `data->'customer'->>`. */
function keysAfter(code, keys) {
  const taken = stepsOf(code.match(PATH).groups.steps);
  const paths = keys.map(({ expression }) => stepsOf(expression));
  return paths.filter((path) => path.length > taken.length && taken.every((step, depth) => step === path[depth])).map((path) => path[taken.length]);
}

function inString(code, { keys, values }) {
  if (PATH.test(code)) return offer(keysAfter(code, keys).map((key) => key.slice(1, -1)), "payload key");
  const column = code.match(COMPARED)?.groups.column.toLowerCase();
  return Object.hasOwn(values, column) ? offer(values[column].map((value) => value.replaceAll("'", "''")), column) : [];
}

function inCode(code, sql, { keys }) {
  if (PATH.test(code)) return offer(keysAfter(code, keys), "payload key");
  const views = read("schema");
  const names = offer(views.map(({ name }) => name), "view", 30);
  if (/\b(?:from|join)\s+$/i.test(code)) return names;
  const named = views.filter(({ name }) => new RegExp(`\\b${name}\\b`, "i").test(sql));
  const used = named.length ? named : views;
  const columns = used.flatMap((view) => view.columns).map(({ name, type, description }) => ({ value: name, meta: type, docText: description, score: 40 }));
  const paths = used.some(({ name }) => name === "events") ? keys.map(({ path, expression }) => ({ caption: path, value: expression, meta: "payload key", score: 25 })) : [];
  const fields = [...new Map([...columns, ...paths].map((one) => [one.value, one])).values()];
  if (code.endsWith(".")) return fields;
  const functions = FUNCTIONS.split(",").map((name) => ({ caption: name, snippet: `${name}($0)`, meta: "function", score: 10 }));
  return [...fields, ...names, ...offer(KEYWORDS.split(","), "keyword", 20), ...functions];
}

/** Whether enough has been typed to offer something unasked. */
export function hasClue(editor) {
  const { code, open } = textBeforeCursor(editor);
  return Boolean(open) || /[a-z_]\w*\.?$/i.test(code) || PATH.test(code);
}

export const completer = {
  /** In a string, the whole of it is the word: event names have slashes, dots and dashes. */
  get identifierRegexps() {
    return textBeforeCursor(ace.edit("editor")).open.startsWith("'") ? [/[^']/] : [];
  },

  getCompletions(editor, session, position, prefix, answer) {
    const { code, open } = textBeforeCursor(editor);
    const seen = read("seen") ?? { keys: [], values: {} };
    if (open) return answer(null, open.startsWith("'") ? inString(code, seen) : []);
    if (code.endsWith("'") || /^\d/.test(prefix)) return answer(null, []);
    // Ace alone would offer every name that has these letters in this order.
    const begins = new RegExp(`(?:^|[^a-z])${prefix.replaceAll("$", "\\$")}`, "i");
    const found = inCode(code.slice(0, code.length - prefix.length), editor.getValue(), seen);
    return answer(null, found.filter(({ caption, value }) => begins.test(caption ?? value)));
  },
};
