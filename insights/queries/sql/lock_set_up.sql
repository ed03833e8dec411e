-- Two changes to one role or privilege at once would fail, so they take turns until their transactions end.
SELECT FROM insights_private.salt FOR UPDATE
