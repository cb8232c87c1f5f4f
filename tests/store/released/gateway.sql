-- What the first release stored of many kinds of conversation. Its last rows were erased.
BEGIN;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
CREATE TABLE cursors (
	channel TEXT NOT NULL,
	account TEXT NOT NULL,
	name TEXT NOT NULL,
	value TEXT NOT NULL,
	PRIMARY KEY (channel, account, name)
)
 WITHOUT ROWID
;
CREATE TABLE imported (
	fingerprint INTEGER NOT NULL,
	PRIMARY KEY (fingerprint)
);
CREATE TABLE messages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	session_key TEXT NOT NULL,
	kind TEXT NOT NULL,
	channel TEXT NOT NULL,
	account TEXT NOT NULL,
	conversation TEXT NOT NULL,
	thread TEXT,
	chat_type TEXT NOT NULL,
	platform_id TEXT,
	sender_id TEXT,
	sender_name TEXT,
	dedupe_key TEXT,
	received_at INTEGER NOT NULL,
	status TEXT NOT NULL,
	reason TEXT,
	run_id INTEGER,
	batch_id INTEGER NOT NULL,
	mode TEXT,
	queued_at INTEGER,
	due_at INTEGER,
	text TEXT,
	payload TEXT,
	CONSTRAINT known_kind CHECK (kind = 'chat' OR kind = 'internal' OR kind = 'overflow' OR kind = 'compact' OR kind = 'upkeep' OR kind = 'delivery'),
	CONSTRAINT known_status CHECK (status = 'debouncing' OR status = 'queued' OR status = 'running' OR status = 'history' OR status = 'answered' OR status = 'silent' OR status = 'command' OR status = 'context' OR status = 'summarized' OR status = 'dropped' OR status = 'superseded' OR status = 'cancelled' OR status = 'rejected' OR status = 'failed')
);
CREATE TABLE outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	session_key TEXT NOT NULL,
	channel TEXT NOT NULL,
	account TEXT NOT NULL,
	conversation TEXT NOT NULL,
	thread TEXT,
	kind TEXT NOT NULL,
	created_at INTEGER NOT NULL,
	expires_at INTEGER NOT NULL,
	due_at INTEGER NOT NULL,
	run_id INTEGER,
	message_id INTEGER,
	action TEXT NOT NULL,
	platform_id TEXT,
	status TEXT NOT NULL,
	in_flight BOOLEAN NOT NULL,
	in_doubt BOOLEAN NOT NULL,
	attempts INTEGER NOT NULL,
	failures INTEGER NOT NULL,
	unknowns INTEGER NOT NULL,
	maybe_duplicate BOOLEAN NOT NULL,
	error TEXT,
	sent_at INTEGER,
	voice BOOLEAN NOT NULL,
	reply_to TEXT,
	text TEXT NOT NULL,
	formatted TEXT,
	media TEXT,
	CONSTRAINT known_action CHECK (action = 'send' OR action = 'edit' OR action = 'delete'),
	CONSTRAINT known_status CHECK (status = 'pending' OR status = 'sent' OR status = 'failed' OR status = 'cancelled')
);
CREATE TABLE pairings (
	channel TEXT NOT NULL,
	account TEXT NOT NULL,
	sender_id TEXT NOT NULL,
	sender_name TEXT,
	code TEXT,
	requested_at INTEGER NOT NULL,
	approved_at INTEGER,
	owner BOOLEAN NOT NULL,
	PRIMARY KEY (channel, account, sender_id)
)
 WITHOUT ROWID
;
CREATE TABLE search_backlog (
	id INTEGER NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE search_progress (
	last_id INTEGER NOT NULL,
	PRIMARY KEY (last_id)
);
CREATE TABLE sessions (
	"key" TEXT NOT NULL,
	agent_id TEXT NOT NULL,
	session_id TEXT NOT NULL,
	started_at INTEGER NOT NULL,
	state TEXT NOT NULL,
	state_since INTEGER NOT NULL,
	updated_at INTEGER NOT NULL,
	due_at INTEGER,
	last_user_at INTEGER,
	overrides TEXT,
	aborted BOOLEAN NOT NULL,
	context_from INTEGER NOT NULL,
	compactions INTEGER NOT NULL,
	last_usage TEXT NOT NULL,
	total_usage TEXT NOT NULL,
	PRIMARY KEY ("key"),
	CONSTRAINT known_state CHECK (state = 'idle' OR state = 'debouncing' OR state = 'running' OR state = 'draining')
)
 WITHOUT ROWID
;
CREATE TABLE usage (
	day TEXT NOT NULL,
	agent_id TEXT NOT NULL,
	session_key TEXT NOT NULL,
	model TEXT NOT NULL,
	calls INTEGER NOT NULL,
	input_tokens INTEGER,
	output_tokens INTEGER,
	cache_read_tokens INTEGER,
	cache_write_tokens INTEGER,
	reasoning_tokens INTEGER,
	cost FLOAT,
	PRIMARY KEY (day, agent_id, session_key, model)
)
 WITHOUT ROWID
;
CREATE TABLE usage_totals (
	day TEXT NOT NULL,
	agent_id TEXT NOT NULL,
	model TEXT NOT NULL,
	calls INTEGER NOT NULL,
	input_tokens INTEGER,
	output_tokens INTEGER,
	cache_read_tokens INTEGER,
	cache_write_tokens INTEGER,
	reasoning_tokens INTEGER,
	cost FLOAT,
	PRIMARY KEY (day, agent_id, model)
)
 WITHOUT ROWID
;
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	session_key TEXT NOT NULL,
	channel TEXT NOT NULL,
	account TEXT NOT NULL,
	conversation TEXT NOT NULL,
	thread TEXT,
	created_at INTEGER NOT NULL,
	status TEXT NOT NULL,
	attempts INTEGER NOT NULL,
	fruitless_attempts INTEGER NOT NULL,
	started_at INTEGER,
	deadline INTEGER,
	slow_since INTEGER,
	ended_at INTEGER,
	error TEXT,
	model TEXT,
	input_tokens INTEGER,
	output_tokens INTEGER,
	cache_read_tokens INTEGER,
	cache_write_tokens INTEGER,
	reasoning_tokens INTEGER,
	cost FLOAT,
	replied BOOLEAN NOT NULL,
	said TEXT NOT NULL,
	preview_id TEXT,
	reasoning_draft_id TEXT,
	CONSTRAINT known_status CHECK (status = 'running' OR status = 'completed' OR status = 'failed' OR status = 'timed_out' OR status = 'interrupted' OR status = 'stopped'),
	FOREIGN KEY(session_key) REFERENCES sessions ("key")
);
CREATE TABLE transcript (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	session_key TEXT NOT NULL,
	session_id TEXT NOT NULL,
	run_id INTEGER,
	created_at INTEGER NOT NULL,
	role TEXT NOT NULL,
	sender_id TEXT,
	model TEXT,
	input_tokens INTEGER,
	output_tokens INTEGER,
	cache_read_tokens INTEGER,
	cache_write_tokens INTEGER,
	reasoning_tokens INTEGER,
	cost FLOAT,
	call_id TEXT,
	tool_name TEXT,
	is_error BOOLEAN NOT NULL,
	images_refused BOOLEAN NOT NULL,
	content TEXT NOT NULL,
	prompt TEXT,
	reasoning TEXT,
	details TEXT,
	tool_calls TEXT,
	media TEXT,
	downloads TEXT,
	replay TEXT,
	CONSTRAINT known_role CHECK (role = 'user' OR role = 'assistant' OR role = 'tool' OR role = 'summary'),
	FOREIGN KEY(session_key) REFERENCES sessions ("key")
);
CREATE TABLE transitions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	session_key TEXT NOT NULL,
	from_state TEXT NOT NULL,
	to_state TEXT NOT NULL,
	event TEXT NOT NULL,
	at INTEGER NOT NULL,
	CONSTRAINT known_from_state CHECK (from_state = 'idle' OR from_state = 'debouncing' OR from_state = 'running' OR from_state = 'draining'),
	CONSTRAINT known_to_state CHECK (to_state = 'idle' OR to_state = 'debouncing' OR to_state = 'running' OR to_state = 'draining'),
	FOREIGN KEY(session_key) REFERENCES sessions ("key")
);
CREATE INDEX messages_by_conversation ON messages (conversation);
CREATE INDEX messages_by_dedupe_key ON messages (dedupe_key) WHERE dedupe_key IS NOT NULL;
CREATE INDEX messages_by_session ON messages (session_key);
CREATE INDEX open_messages ON messages (session_key) WHERE (status = 'debouncing' OR status = 'queued' OR status = 'running' OR status = 'history');
CREATE INDEX textless_messages ON messages (status) WHERE text IS NULL;
CREATE INDEX unanswered_messages ON messages (status) WHERE status <> 'running' AND status <> 'answered';
CREATE INDEX local_replies ON outbox (channel) WHERE channel = 'local';
CREATE INDEX outbox_by_conversation ON outbox (conversation);
CREATE INDEX outbox_by_message ON outbox (message_id) WHERE message_id IS NOT NULL;
CREATE INDEX outbox_by_run ON outbox (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX outbox_by_session ON outbox (session_key);
CREATE INDEX unsent_replies ON outbox (status) WHERE status <> 'sent';
CREATE INDEX busy_sessions ON sessions (state) WHERE state <> 'idle';
CREATE INDEX sessions_by_update ON sessions (updated_at);
CREATE UNIQUE INDEX one_live_run ON runs (session_key) WHERE status = 'running';
CREATE INDEX runs_by_session ON runs (session_key);
CREATE INDEX unfinished_runs ON runs (status) WHERE status <> 'running' AND status <> 'completed';
CREATE INDEX transcript_by_run ON transcript (run_id);
CREATE INDEX transcript_by_session ON transcript (session_key);
CREATE INDEX transitions_by_session ON transitions (session_key);
CREATE VIRTUAL TABLE search_index USING fts5(terms, content='', detail=none, tokenize=ascii);
CREATE VIEW v_sessions AS SELECT
  key AS session_key,
  agent_id,
  session_id,
  state,
  strftime('%Y-%m-%dT%H:%M:%fZ', state_since / 1000.0, 'unixepoch') AS state_since,
  (SELECT count(*) FROM messages INDEXED BY open_messages WHERE (status = 'debouncing' OR status = 'queued' OR status = 'running' OR status = 'history') AND session_key = sessions.key AND status = 'queued' AND kind NOT IN ('overflow', 'upkeep')) AS queued,
  (SELECT count(*) FROM messages INDEXED BY open_messages WHERE (status = 'debouncing' OR status = 'queued' OR status = 'running' OR status = 'history') AND session_key = sessions.key AND status = 'history' AND kind NOT IN ('overflow', 'upkeep')) AS history,
  overrides AS settings,
  compactions,
  strftime('%Y-%m-%dT%H:%M:%fZ', due_at / 1000.0, 'unixepoch') AS due_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', updated_at / 1000.0, 'unixepoch') AS updated_at
FROM sessions;
CREATE VIEW v_messages AS SELECT
  id,
  session_key,
  channel,
  account,
  conversation,
  thread,
  sender_id,
  sender_name,
  text,
  strftime('%Y-%m-%dT%H:%M:%fZ', received_at / 1000.0, 'unixepoch') AS received_at,
  status,
  reason,
  run_id,
  platform_id,
  chat_type,
  kind,
  json_extract(payload, '$.attachments') AS attachments
FROM messages WHERE kind NOT IN ('overflow', 'upkeep');
CREATE VIEW v_queue AS SELECT
  id,
  session_key,
  channel,
  account,
  conversation,
  thread,
  sender_id,
  sender_name,
  text,
  strftime('%Y-%m-%dT%H:%M:%fZ', received_at / 1000.0, 'unixepoch') AS received_at,
  status,
  mode,
  batch_id,
  strftime('%Y-%m-%dT%H:%M:%fZ', due_at / 1000.0, 'unixepoch') AS due_at
FROM messages INDEXED BY open_messages WHERE (status = 'debouncing' OR status = 'queued' OR status = 'running' OR status = 'history') AND status IN ('debouncing', 'queued') AND kind NOT IN ('overflow', 'upkeep');
CREATE VIEW v_history AS SELECT
  id,
  session_key,
  channel,
  account,
  conversation,
  thread,
  sender_id,
  sender_name,
  text,
  strftime('%Y-%m-%dT%H:%M:%fZ', received_at / 1000.0, 'unixepoch') AS received_at
FROM messages INDEXED BY open_messages WHERE (status = 'debouncing' OR status = 'queued' OR status = 'running' OR status = 'history') AND status = 'history';
CREATE VIEW v_exchanges AS SELECT
  id,
  session_key,
  channel,
  account,
  conversation,
  thread,
  sender_id,
  sender_name,
  text,
  strftime('%Y-%m-%dT%H:%M:%fZ', received_at / 1000.0, 'unixepoch') AS received_at,
  (SELECT group_concat(text, char(10)) FROM (SELECT * FROM outbox o WHERE (o.message_id = m.id OR o.run_id = m.run_id) AND m.status <> 'context' AND o.kind IN ('answer', 'notice', 'command') ORDER BY o.id) WHERE status = 'sent' AND text <> '') AS reply,
  status AS outcome,
  reason,
  (SELECT CASE WHEN max(status = 'failed') THEN 'failed' WHEN max(status = 'pending') THEN 'pending' WHEN max(status = 'sent') THEN 'sent' WHEN count(*) THEN 'cancelled' END FROM (SELECT * FROM outbox o WHERE (o.message_id = m.id OR o.run_id = m.run_id) AND m.status <> 'context' AND o.kind IN ('answer', 'notice', 'command') ORDER BY o.id) WHERE 1) AS delivery_status,
  (SELECT min(sent_at) FROM (SELECT * FROM outbox o WHERE (o.message_id = m.id OR o.run_id = m.run_id) AND m.status <> 'context' AND o.kind IN ('answer', 'notice', 'command') ORDER BY o.id) WHERE sent_at >= m.received_at) - received_at AS latency_ms,
  run_id
FROM messages m WHERE kind NOT IN ('overflow', 'upkeep');
CREATE VIEW v_transcript AS SELECT
  id,
  session_key,
  session_id,
  run_id,
  sender_id,
  role,
  content,
  details,
  strftime('%Y-%m-%dT%H:%M:%fZ', created_at / 1000.0, 'unixepoch') AS created_at,
  prompt,
  reasoning,
  tool_calls,
  call_id,
  tool_name,
  is_error,
  media,
  model,
  input_tokens,
  output_tokens,
  cache_read_tokens,
  cache_write_tokens,
  reasoning_tokens,
  cost
FROM transcript;
CREATE VIEW v_runs AS SELECT
  id,
  session_key,
  status,
  model,
  attempts,
  error,
  slow_since IS NOT NULL AS slow,
  input_tokens,
  output_tokens,
  cache_read_tokens,
  cache_write_tokens,
  reasoning_tokens,
  cost,
  strftime('%Y-%m-%dT%H:%M:%fZ', created_at / 1000.0, 'unixepoch') AS created_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', started_at / 1000.0, 'unixepoch') AS started_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', ended_at / 1000.0, 'unixepoch') AS ended_at
FROM runs;
CREATE VIEW v_outbox AS SELECT
  id,
  session_key,
  run_id,
  message_id,
  channel,
  account,
  conversation,
  thread,
  platform_id,
  kind,
  text,
  media,
  status,
  attempts,
  maybe_duplicate,
  error,
  strftime('%Y-%m-%dT%H:%M:%fZ', created_at / 1000.0, 'unixepoch') AS created_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', iif(status = 'pending', due_at, NULL) / 1000.0, 'unixepoch') AS due_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', sent_at / 1000.0, 'unixepoch') AS sent_at
FROM outbox WHERE action <> 'delete';
CREATE VIEW v_transitions AS SELECT
  id,
  session_key,
  from_state,
  to_state,
  event,
  strftime('%Y-%m-%dT%H:%M:%fZ', at / 1000.0, 'unixepoch') AS at
FROM transitions;
CREATE VIEW v_usage AS SELECT
  day,
  agent_id,
  session_key,
  model,
  calls,
  input_tokens,
  output_tokens,
  cache_read_tokens,
  cache_write_tokens,
  reasoning_tokens,
  cost
FROM usage;
CREATE VIEW v_pairings AS SELECT
  channel,
  account,
  sender_id,
  sender_name,
  iif(approved_at, 'approved', 'pending') AS status,
  code,
  owner,
  strftime('%Y-%m-%dT%H:%M:%fZ', requested_at / 1000.0, 'unixepoch') AS requested_at,
  strftime('%Y-%m-%dT%H:%M:%fZ', approved_at / 1000.0, 'unixepoch') AS approved_at
FROM pairings WHERE code IS NOT NULL OR approved_at IS NOT NULL;
INSERT INTO alembic_version VALUES ('0001');
INSERT INTO cursors VALUES ('memory', 'default', 'offset', '42');
INSERT INTO messages VALUES (1, 'agent:main:main', 'chat', 'memory', 'default', 'ada', NULL, 'direct', '1', 'ada', 'Ada', '44f931749dddec08ac30f965918fabb4', 1798804800000, 'answered', NULL, 1, 1, NULL, NULL, NULL, 'my bird is a pelican 🐦 펠리컨', '{"sender":{"id":"ada","name":"Ada"},"mentioned":false,"standing":{"owner":true,"authority":"full"}}');
INSERT INTO messages VALUES (2, 'agent:main:main', 'chat', 'memory', 'default', 'ada', NULL, 'direct', '2', 'ada', 'Ada', '1939dfa0d6c5394e51d77e022e67432e', 1798804803000, 'command', NULL, NULL, 2, NULL, NULL, NULL, '/think high', '{"sender":{"id":"ada","name":"Ada"},"mentioned":false,"standing":{"owner":true,"authority":"full"}}');
INSERT INTO messages VALUES (3, 'agent:main:main', 'chat', 'memory', 'default', 'ada', NULL, 'direct', '3', 'ada', 'Ada', 'a46befdbef0bccaf673f8e3c8db684ca', 1798804806000, 'answered', NULL, 2, 3, NULL, NULL, NULL, 'draw it', '{"sender":{"id":"ada","name":"Ada"},"mentioned":false,"standing":{"owner":true,"authority":"full"}}');
INSERT INTO messages VALUES (4, 'agent:main:main', 'compact', 'memory', 'default', 'ada', NULL, 'direct', '4', 'ada', 'Ada', 'cd58d23fd4741cb9da9a97f54c08ebf7', 1798804809000, 'command', NULL, 3, 4, NULL, NULL, NULL, '/compact', '{"sender":{"id":"ada","name":"Ada"},"mentioned":false,"standing":{"owner":true,"authority":"full"},"words":""}');
INSERT INTO messages VALUES (5, 'agent:main:main', 'chat', 'memory', 'default', 'ada', NULL, 'direct', '5', 'ada', 'Ada', '1683d1be51ae267dea022961131f4ed5', 1798804812000, 'answered', NULL, 4, 5, NULL, NULL, NULL, 'after the summary', '{"sender":{"id":"ada","name":"Ada"},"mentioned":false,"standing":{"owner":true,"authority":"full"}}');
INSERT INTO messages VALUES (6, 'agent:main:memory:direct:bob', 'chat', 'memory', 'default', 'bob', NULL, 'direct', '6', 'bob', 'Bob', 'f7d018b4efa626c3808444fad8a532b3', 1798804815000, 'answered', NULL, 5, 6, NULL, NULL, NULL, 'see this', '{"sender":{"id":"bob","name":"Bob"},"mentioned":false,"attachments":[{"ref":"f","mime":"text/plain","name":"note.txt"}],"reply_to":{"text":"earlier","id":"0","sender":{"id":"ada"}},"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (7, 'agent:main:memory:direct:bob', 'chat', 'memory', 'default', 'bob', NULL, 'direct', '7', 'bob', 'Bob', 'cf78889bbc27a2a040071b7e183eff54', 1798804818000, 'command', NULL, NULL, 7, NULL, NULL, NULL, '/new', '{"sender":{"id":"bob","name":"Bob"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (8, 'agent:main:memory:direct:bob', 'chat', 'memory', 'default', 'bob', NULL, 'direct', '8', 'bob', 'Bob', '3d0a78a899093dfe04bca17c65b22335', 1798804821000, 'failed', 'demo/echo: bad key', 6, 8, NULL, NULL, NULL, 'fails', '{"sender":{"id":"bob","name":"Bob"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (9, 'agent:main:memory:direct:bob', 'chat', 'memory', 'default', 'bob', NULL, 'direct', '9', 'bob', 'Bob', '9af20b5892716000342dd03c8110ebfb', 1798804824000, 'answered', NULL, 7, 9, NULL, NULL, NULL, 'refused', '{"sender":{"id":"bob","name":"Bob"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (10, 'agent:main:memory:direct:bob', 'chat', 'memory', 'default', 'bob', NULL, 'direct', '10', 'bob', 'Bob', 'fe257d76e31f14e873500adf39994fa1', 1798804827000, 'answered', NULL, 8, 10, NULL, NULL, NULL, 'doubled', '{"sender":{"id":"bob","name":"Bob"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (11, 'agent:main:memory:group:club', 'chat', 'memory', 'default', 'club', NULL, 'group', '11', 'cy', 'Cy', 'ad2e42e7298da4c593f2c3ae742b8fc4', 1798804830000, 'context', NULL, 10, 11, NULL, NULL, NULL, 'an aside', '{"sender":{"id":"cy","name":"Cy"},"mentioned":false,"standing":{"authority":"full","needs_mention":true}}');
INSERT INTO messages VALUES (12, 'agent:main:memory:group:club:thread:t1', 'chat', 'memory', 'default', 'club', 't1', 'group', '12', 'di', 'Di', 'afe47e8ddfd8cbae7d3bfbdea1a21b44', 1798804833000, 'answered', NULL, 9, 12, NULL, NULL, NULL, 'a question', '{"sender":{"id":"di","name":"Di"},"mentioned":true,"standing":{"authority":"full","mentioned":true,"needs_mention":true}}');
INSERT INTO messages VALUES (13, 'agent:main:memory:group:club', 'chat', 'memory', 'default', 'club', NULL, 'group', '13', 'di', 'Di', '9c3ea2c02a55dae365461df9acd29b01', 1798804836000, 'answered', NULL, 10, 13, NULL, NULL, NULL, 'and here', '{"sender":{"id":"di","name":"Di"},"mentioned":true,"standing":{"authority":"full","mentioned":true,"needs_mention":true}}');
INSERT INTO messages VALUES (14, 'agent:main:memory:group:club', 'chat', 'memory', 'default', 'club', NULL, 'group', '14', 'cy', 'Cy', 'de21bf597e27e3d3d0b58431b6569cf4', 1798804839000, 'history', 'the bot was not mentioned', NULL, 14, NULL, NULL, NULL, 'left in history', '{"sender":{"id":"cy","name":"Cy"},"mentioned":false,"standing":{"authority":"full","needs_mention":true}}');
INSERT INTO messages VALUES (15, 'agent:main:memory:direct:cy', 'chat', 'memory', 'default', 'cy', NULL, 'direct', '15', 'cy', 'Cy', 'f9741cfcbc5646486a6b1cbbb2ad2adb', 1798804842000, 'answered', NULL, 11, 15, NULL, NULL, NULL, 'flood 0', '{"sender":{"id":"cy","name":"Cy"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (16, 'agent:main:memory:direct:cy', 'chat', 'memory', 'default', 'cy', NULL, 'direct', '16', 'cy', 'Cy', '74b939ac09784e3d228cd4be9e22fdaa', 1798804845000, 'summarized', 'queue full: messages.queue.cap is 2, drop is "summarize"', NULL, 16, 'followup', 1798804845000, NULL, 'flood 1', '{"sender":{"id":"cy","name":"Cy"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (17, 'agent:main:memory:direct:cy', 'chat', 'memory', 'default', 'cy', NULL, 'direct', '17', 'cy', 'Cy', '3a51b0e2cd1cd74bf12e47659e1909ce', 1798804848000, 'summarized', 'queue full: messages.queue.cap is 2, drop is "summarize"', NULL, 17, 'followup', 1798804848000, NULL, 'flood 2', '{"sender":{"id":"cy","name":"Cy"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (18, 'agent:main:memory:direct:cy', 'chat', 'memory', 'default', 'cy', NULL, 'direct', '18', 'cy', 'Cy', '5877d9addb3ea00b5e2e19964cf6b358', 1798804851000, 'answered', NULL, 13, 18, 'followup', 1798804851000, NULL, 'flood 3', '{"sender":{"id":"cy","name":"Cy"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (19, 'agent:main:memory:direct:cy', 'overflow', 'memory', 'default', 'cy', NULL, 'direct', NULL, NULL, NULL, NULL, 1798804851000, 'answered', NULL, 12, 16, 'followup', 1798804851000, NULL, '', '{"standing":{"mentioned":true},"words":"[Queue overflow] Dropped 2 messages due to cap.\nSummary:\n- flood 1\n- flood 2","overflow":[2,["flood 1","flood 2"]]}');
INSERT INTO messages VALUES (20, 'agent:main:memory:direct:cy', 'chat', 'memory', 'default', 'cy', NULL, 'direct', '19', 'cy', 'Cy', 'a9b894fd2ca21676b12c287c8e6398d4', 1798804854000, 'answered', NULL, 14, 20, 'followup', 1798804854000, NULL, 'flood 4', '{"sender":{"id":"cy","name":"Cy"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (21, 'agent:main:memory:direct:di', 'chat', 'memory', 'default', 'di', NULL, 'direct', '20', 'di', 'Di', '5393ee48691fb59fbc4612079a34b538', 1798804917000, 'cancelled', 'stopped by the user', 15, 21, NULL, NULL, NULL, 'stopped', '{"sender":{"id":"di","name":"Di"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (22, 'agent:main:memory:direct:di', 'chat', 'memory', 'default', 'di', NULL, 'direct', '21', 'di', 'Di', '8d02763640e10f4b705c45a7f0c3e41a', 1798804920000, 'command', NULL, NULL, 22, NULL, NULL, NULL, '/stop', '{"sender":{"id":"di","name":"Di"},"mentioned":false,"standing":{"authority":"full"}}');
INSERT INTO messages VALUES (23, 'agent:main:memory:direct:eve', 'chat', 'memory', 'default', 'eve', NULL, 'direct', '22', 'eve', 'Eve', '86c9d0cb1ca34e1a26a32f2d6372f2bf', 1798804923000, 'rejected', 'the sender is not paired, nor in channels.memory.allowFrom, and dmPolicy is "pairing"', NULL, 23, NULL, NULL, NULL, NULL, NULL);
INSERT INTO messages VALUES (24, 'agent:main:memory:direct:eve', 'chat', 'memory', 'default', 'eve', NULL, 'direct', '23', 'eve', 'Eve', 'ecf1e2eaba363061b69589ab7738cc37', 1798804926000, 'answered', NULL, 16, 24, NULL, NULL, NULL, 'paired', '{"sender":{"id":"eve","name":"Eve"},"mentioned":false,"standing":{"authority":"full","listed":false}}');
INSERT INTO messages VALUES (25, 'agent:main:memory:direct:zed', 'chat', 'memory', 'default', 'zed', NULL, 'direct', '24', 'zed', 'Zed', 'f81d5ebd4337ca663be18cfa3360bdad', 1798804929000, 'rejected', 'the sender is not paired, nor in channels.memory.allowFrom, and dmPolicy is "pairing"', NULL, 25, NULL, NULL, NULL, NULL, NULL);
INSERT INTO messages VALUES (26, 'agent:main:memory:direct:bob', 'delivery', 'memory', 'default', 'bob', NULL, 'direct', 'd1', NULL, NULL, '3c0d9be42713b2f15ee11887eee7ed7f', 1798804932000, 'answered', NULL, NULL, 26, NULL, NULL, NULL, 'exact *text*', '{"standing":{},"command_text":""}');
INSERT INTO messages VALUES (27, 'agent:main:main', 'internal', 'local', 'default', 'main', NULL, 'direct', NULL, NULL, NULL, NULL, 1798804932000, 'answered', NULL, 17, 27, NULL, NULL, NULL, 'tick', '{"standing":{"owner":true},"command_text":""}');
INSERT INTO messages VALUES (28, 'agent:main:erased', 'chat', 'memory', 'default', '', NULL, 'direct', NULL, NULL, NULL, 'e8f2943abbfbbed8696eb2eee4597cc7', 1798804992000, 'answered', 'erased', NULL, 28, NULL, NULL, NULL, NULL, NULL);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES ('messages', 28);
INSERT INTO sqlite_sequence VALUES ('runs', 18);
INSERT INTO sqlite_sequence VALUES ('transcript', 37);
INSERT INTO sqlite_sequence VALUES ('transitions', 36);
INSERT INTO sqlite_sequence VALUES ('outbox', 24);
INSERT INTO outbox VALUES (1, 'agent:main:main', 'memory', 'default', 'ada', NULL, 'answer', 1798804800000, 1798891200000, 1798804800000, 1, NULL, 'send', 'b0', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804800000, 0, '1', 're: my bird is a pelican', NULL, NULL);
INSERT INTO outbox VALUES (2, 'agent:main:main', 'memory', 'default', 'ada', NULL, 'command', 1798804803000, 1798891203000, 1798804803000, NULL, 2, 'send', 'b1', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804803000, 0, '2', 'Thinking: high', NULL, NULL);
INSERT INTO outbox VALUES (3, 'agent:main:main', 'memory', 'default', 'ada', NULL, 'answer', 1798804806000, 1798891206000, 1798804806000, 2, NULL, 'send', 'b2', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804806000, 0, '3', '', NULL, '{"file":"a8c938318041ff413b5be251f171ce9ea478b3b957e5fd20b00a9d4de73a541d.txt","mime":"text/plain","name":"chart.txt"}');
INSERT INTO outbox VALUES (4, 'agent:main:main', 'memory', 'default', 'ada', NULL, 'answer', 1798804806000, 1798891206000, 1798804806000, 2, NULL, 'send', 'b3', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804806000, 0, '3', 're: There is no tool nam', NULL, NULL);
INSERT INTO outbox VALUES (5, 'agent:main:main', 'memory', 'default', 'ada', NULL, 'notice', 1798804809000, 1798891209000, 1798804809000, 3, NULL, 'send', 'b4', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804809000, 0, NULL, 'Compacted: 7 earlier messages are now a summary. The transcript keeps them all.', NULL, NULL);
INSERT INTO outbox VALUES (6, 'agent:main:main', 'memory', 'default', 'ada', NULL, 'answer', 1798804812000, 1798891212000, 1798804812000, 4, NULL, 'send', 'b5', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804812000, 0, '5', 're: after the summary', NULL, NULL);
INSERT INTO outbox VALUES (7, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 'answer', 1798804815000, 1798891215000, 1798804815000, 5, NULL, 'send', 'b6', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804815000, 0, '6', 're: see this', NULL, NULL);
INSERT INTO outbox VALUES (8, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 'command', 1798804818000, 1798891218000, 1798804818000, NULL, 7, 'send', 'b7', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804818000, 0, '7', 'New session started. Model: demo/echo', NULL, NULL);
INSERT INTO outbox VALUES (9, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 'notice', 1798804821000, 1798891221000, 1798804821000, 6, NULL, 'send', 'b8', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804821000, 0, '8', '⚠️ Authentication with demo failed. Check that its API key is set and valid.', NULL, NULL);
INSERT INTO outbox VALUES (10, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 'answer', 1798804824000, 1798891224000, 1798804824000, 7, NULL, 'send', NULL, 'failed', 0, 0, 1, 0, 0, 0, 'blocked', NULL, 0, '9', 're: refused', NULL, NULL);
INSERT INTO outbox VALUES (11, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 'answer', 1798804827000, 1798891227000, 1798804827500, 8, NULL, 'send', 'b10', 'sent', 0, 0, 2, 1, 1, 1, 'outcome unknown: timeout', 1798804827500, 0, '10', 're: doubled', NULL, NULL);
INSERT INTO outbox VALUES (12, 'agent:main:memory:group:club:thread:t1', 'memory', 'default', 'club', 't1', 'answer', 1798804833000, 1798891233000, 1798804833000, 9, NULL, 'send', 'b11', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804833000, 0, '12', 're: a question', NULL, NULL);
INSERT INTO outbox VALUES (13, 'agent:main:memory:group:club', 'memory', 'default', 'club', NULL, 'answer', 1798804836000, 1798891236000, 1798804836000, 10, NULL, 'send', 'b12', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804836000, 0, '13', 're: and here', NULL, NULL);
INSERT INTO outbox VALUES (14, 'agent:main:memory:direct:cy', 'memory', 'default', 'cy', NULL, 'answer', 1798804857000, 1798891257000, 1798804857000, 11, NULL, 'send', 'b13', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804857000, 0, '15', 're: flood 0', NULL, NULL);
INSERT INTO outbox VALUES (15, 'agent:main:memory:direct:cy', 'memory', 'default', 'cy', NULL, 'answer', 1798804857000, 1798891257000, 1798804857000, 12, NULL, 'send', 'b14', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804857000, 0, NULL, 're: [Queue overflow] Dro', NULL, NULL);
INSERT INTO outbox VALUES (16, 'agent:main:memory:direct:cy', 'memory', 'default', 'cy', NULL, 'answer', 1798804857000, 1798891257000, 1798804857000, 13, NULL, 'send', 'b15', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804857000, 0, '18', 're: flood 3', NULL, NULL);
INSERT INTO outbox VALUES (17, 'agent:main:memory:direct:cy', 'memory', 'default', 'cy', NULL, 'answer', 1798804857000, 1798891257000, 1798804857000, 14, NULL, 'send', 'b16', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804857000, 0, '19', 're: flood 4', NULL, NULL);
INSERT INTO outbox VALUES (18, 'agent:main:memory:direct:di', 'memory', 'default', 'di', NULL, 'command', 1798804920000, 1798891320000, 1798804920000, NULL, 22, 'send', 'b17', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804920000, 0, '21', 'Stopped.', NULL, NULL);
INSERT INTO outbox VALUES (19, 'agent:main:memory:direct:eve', 'memory', 'default', 'eve', NULL, 'notice', 1798804923000, 1798891323000, 1798804923000, NULL, 23, 'send', 'b18', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804923000, 0, NULL, 'I only talk to people whom my owner has approved.

Your sender id: eve
Pairing code: VJ7936KZ

Ask the owner to run this within 60 minutes:
openclaw-store pairing approve memory VJ7936KZ', NULL, NULL);
INSERT INTO outbox VALUES (20, 'agent:main:memory:direct:eve', 'memory', 'default', 'eve', NULL, 'answer', 1798804926000, 1798891326000, 1798804926000, 16, NULL, 'send', 'b19', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804926000, 0, '23', 're: paired', NULL, NULL);
INSERT INTO outbox VALUES (21, 'agent:main:memory:direct:zed', 'memory', 'default', 'zed', NULL, 'notice', 1798804929000, 1798891329000, 1798804929000, NULL, 25, 'send', 'b20', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804929000, 0, NULL, 'I only talk to people whom my owner has approved.

Your sender id: zed
Pairing code: RDPV78R5

Ask the owner to run this within 60 minutes:
openclaw-store pairing approve memory RDPV78R5', NULL, NULL);
INSERT INTO outbox VALUES (22, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 'answer', 1798804932000, 1798891332000, 1798804932000, NULL, 26, 'send', 'b21', 'sent', 0, 0, 1, 0, 0, 0, NULL, 1798804932000, 0, NULL, 'exact *text*', NULL, NULL);
INSERT INTO outbox VALUES (23, 'agent:main:main', 'local', 'default', 'main', NULL, 'answer', 1798804932000, 1798891332000, 1798804932000, 17, NULL, 'send', NULL, 'sent', 0, 0, 0, 0, 0, 0, NULL, 1798804932000, 0, NULL, 're: tick', NULL, NULL);
INSERT INTO pairings VALUES ('memory', 'default', 'eve', 'Eve', NULL, 1798804923000, 1798804926000, 0);
INSERT INTO pairings VALUES ('memory', 'default', 'zed', 'Zed', 'RDPV78R5', 1798804929000, NULL, 0);
INSERT INTO search_progress VALUES (37);
INSERT INTO sessions VALUES ('agent:main:main', 'main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 1798804800000, 'idle', 1798804932000, 1798804932000, NULL, 1798804812000, '{"thinking":"high"}', 0, 8, 1, '[20,5,3,2,1,0.25]', '[109,26,15,10,5,1.25]');
INSERT INTO sessions VALUES ('agent:main:memory:direct:bob', 'main', 'eb1167b3-67a9-4378-bc65-c1e582e2e662', 1798804818000, 'idle', 1798804827000, 1798804932000, NULL, 1798804827000, NULL, 0, 13, 0, '[20,5,3,2,1,0.25]', '[40,10,6,4,2,0.5]');
INSERT INTO sessions VALUES ('agent:main:memory:direct:cy', 'main', '23a7711a-8133-4876-b7eb-dcd9e87a1613', 1798804842000, 'idle', 1798804857000, 1798804857000, NULL, 1798804857000, NULL, 0, 0, 0, '[20,5,3,2,1,0.25]', '[80,20,12,8,4,1.0]');
INSERT INTO sessions VALUES ('agent:main:memory:direct:di', 'main', '1846d424-c17c-4279-a3c6-612f48268673', 1798804917000, 'idle', 1798804920000, 1798804920000, NULL, 1798804917000, NULL, 1, 0, 0, '[0,0,0,0,0,null]', '[0,0,0,0,0,null]');
INSERT INTO sessions VALUES ('agent:main:memory:direct:eve', 'main', '5487ce1e-af19-422a-99b8-a714e61a441c', 1798804926000, 'idle', 1798804926000, 1798804926000, NULL, 1798804926000, NULL, 0, 0, 0, '[20,5,3,2,1,0.25]', '[20,5,3,2,1,0.25]');
INSERT INTO sessions VALUES ('agent:main:memory:group:club', 'main', 'f7c1bd87-4da5-4709-9471-3d60c8a70639', 1798804830000, 'idle', 1798804836000, 1798804839000, NULL, 1798804836000, NULL, 0, 0, 0, '[20,5,3,2,1,0.25]', '[20,5,3,2,1,0.25]');
INSERT INTO sessions VALUES ('agent:main:memory:group:club:thread:t1', 'main', 'e443df78-9558-467f-9ba9-1faf7a024204', 1798804833000, 'idle', 1798804833000, 1798804833000, NULL, 1798804833000, NULL, 0, 0, 0, '[20,5,3,2,1,0.25]', '[20,5,3,2,1,0.25]');
INSERT INTO usage VALUES ('2027-01-01', 'main', 'agent:main:erased', 'demo/echo', 1, 20, 5, 3, 2, 1, 0.25);
INSERT INTO usage VALUES ('2027-01-01', 'main', 'agent:main:main', 'demo/echo', 6, 109, 26, 15, 10, 5, 1.25);
INSERT INTO usage VALUES ('2027-01-01', 'main', 'agent:main:memory:direct:bob', 'demo/echo', 3, 60, 15, 9, 6, 3, 0.75);
INSERT INTO usage VALUES ('2027-01-01', 'main', 'agent:main:memory:direct:cy', 'demo/echo', 4, 80, 20, 12, 8, 4, 1.0);
INSERT INTO usage VALUES ('2027-01-01', 'main', 'agent:main:memory:direct:eve', 'demo/echo', 1, 20, 5, 3, 2, 1, 0.25);
INSERT INTO usage VALUES ('2027-01-01', 'main', 'agent:main:memory:group:club', 'demo/echo', 1, 20, 5, 3, 2, 1, 0.25);
INSERT INTO usage VALUES ('2027-01-01', 'main', 'agent:main:memory:group:club:thread:t1', 'demo/echo', 1, 20, 5, 3, 2, 1, 0.25);
INSERT INTO usage_totals VALUES ('2027-01-01', 'main', 'demo/echo', 17, 329, 81, 48, 32, 16, 4.0);
INSERT INTO runs VALUES (1, 'agent:main:main', 'memory', 'default', 'ada', NULL, 1798804800000, 'completed', 1, 1, 1798804800000, 1798977600000, NULL, 1798804800000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (2, 'agent:main:main', 'memory', 'default', 'ada', NULL, 1798804806000, 'completed', 1, 0, 1798804806000, 1798977606000, NULL, 1798804806000, NULL, 'demo/echo', 29, 6, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (3, 'agent:main:main', 'memory', 'default', 'ada', NULL, 1798804809000, 'completed', 1, 1, 1798804809000, 1798977609000, NULL, 1798804809000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 0, '', NULL, NULL);
INSERT INTO runs VALUES (4, 'agent:main:main', 'memory', 'default', 'ada', NULL, 1798804812000, 'completed', 1, 1, 1798804812000, 1798977612000, NULL, 1798804812000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (5, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 1798804815000, 'completed', 1, 1, 1798804815000, 1798977615000, NULL, 1798804815000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (6, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 1798804821000, 'failed', 1, 1, 1798804821000, 1798977621000, NULL, 1798804821000, 'demo/echo: bad key', 'demo/echo', 0, 0, 0, 0, 0, NULL, 0, '', NULL, NULL);
INSERT INTO runs VALUES (7, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 1798804824000, 'completed', 1, 1, 1798804824000, 1798977624000, NULL, 1798804824000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (8, 'agent:main:memory:direct:bob', 'memory', 'default', 'bob', NULL, 1798804827000, 'completed', 1, 1, 1798804827000, 1798977627000, NULL, 1798804827000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (9, 'agent:main:memory:group:club:thread:t1', 'memory', 'default', 'club', 't1', 1798804833000, 'completed', 1, 1, 1798804833000, 1798977633000, NULL, 1798804833000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (10, 'agent:main:memory:group:club', 'memory', 'default', 'club', NULL, 1798804836000, 'completed', 1, 1, 1798804836000, 1798977636000, NULL, 1798804836000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (11, 'agent:main:memory:direct:cy', 'memory', 'default', 'cy', NULL, 1798804842000, 'completed', 1, 1, 1798804842000, 1798977642000, NULL, 1798804857000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (12, 'agent:main:memory:direct:cy', 'memory', 'default', 'cy', NULL, 1798804857000, 'completed', 1, 1, 1798804857000, 1798977657000, NULL, 1798804857000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (13, 'agent:main:memory:direct:cy', 'memory', 'default', 'cy', NULL, 1798804857000, 'completed', 1, 1, 1798804857000, 1798977657000, NULL, 1798804857000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (14, 'agent:main:memory:direct:cy', 'memory', 'default', 'cy', NULL, 1798804857000, 'completed', 1, 1, 1798804857000, 1798977657000, NULL, 1798804857000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (15, 'agent:main:memory:direct:di', 'memory', 'default', 'di', NULL, 1798804917000, 'stopped', 1, 1, 1798804917000, 1798977717000, NULL, 1798804920000, 'stopped by the user', 'demo/echo', 0, 0, 0, 0, 0, NULL, 0, '', NULL, NULL);
INSERT INTO runs VALUES (16, 'agent:main:memory:direct:eve', 'memory', 'default', 'eve', NULL, 1798804926000, 'completed', 1, 1, 1798804926000, 1798977726000, NULL, 1798804926000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO runs VALUES (17, 'agent:main:main', 'local', 'default', 'main', NULL, 1798804932000, 'completed', 1, 1, 1798804932000, 1798977732000, NULL, 1798804932000, NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, 1, '', NULL, NULL);
INSERT INTO transcript VALUES (1, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 1, 1798804800000, 'user', 'ada', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'my bird is a pelican 🐦 펠리컨', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (2, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 1, 1798804800000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: my bird is a pelican', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (3, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 2, 1798804806000, 'user', 'ada', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'draw it', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (4, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 2, 1798804806000, 'assistant', NULL, 'demo/echo', 9, 1, 0, 0, 0, NULL, NULL, NULL, 0, 0, '', NULL, NULL, NULL, '[{"id":"c1","name":"chart","arguments":"{}"},{"id":"c2","name":"nothing","arguments":"{}"}]', NULL, NULL, NULL);
INSERT INTO transcript VALUES (5, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 2, 1798804806000, 'tool', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'c1', 'chart', 0, 0, 'drawn', NULL, NULL, '{"points":3}', NULL, '[{"file":"a8c938318041ff413b5be251f171ce9ea478b3b957e5fd20b00a9d4de73a541d.txt","mime":"text/plain","name":"chart.txt"}]', NULL, NULL);
INSERT INTO transcript VALUES (6, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 2, 1798804806000, 'tool', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'c2', 'nothing', 1, 0, 'There is no tool named ''nothing''. Available: chart.', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (7, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 2, 1798804806000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: There is no tool nam', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (8, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 3, 1798804809000, 'summary', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: <conversation>

user', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (9, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 4, 1798804812000, 'user', 'ada', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'after the summary', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (10, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 4, 1798804812000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: after the summary', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (11, 'agent:main:memory:direct:bob', 'f728b4fa-4248-4e3a-8a5d-2f346baa9455', 5, 1798804815000, 'user', 'bob', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'see this', 'Conversation info (untrusted metadata):
```json
{"chat_id": "bob", "message_id": "6", "sender": "Bob (bob)", "timestamp": "2027-01-01T12:00:15+00:00"}
```

Reply target of current user message (untrusted, for context):
```json
{"message_id": "0", "sender": "ada", "body": "earlier"}
```

see this
[media attached: /var/lib/openclaw-store/gateway.db.media/f63e34a034f19a24438f2d74b242bc96682abd843ecc4ea63fefed4006d860a3.txt (text/plain)]', NULL, NULL, NULL, '[{"file":"f63e34a034f19a24438f2d74b242bc96682abd843ecc4ea63fefed4006d860a3.txt","mime":"text/plain","name":"note.txt"}]', NULL, NULL);
INSERT INTO transcript VALUES (12, 'agent:main:memory:direct:bob', 'f728b4fa-4248-4e3a-8a5d-2f346baa9455', 5, 1798804815000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: see this', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (13, 'agent:main:memory:direct:bob', 'eb1167b3-67a9-4378-bc65-c1e582e2e662', 6, 1798804821000, 'user', 'bob', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'fails', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (14, 'agent:main:memory:direct:bob', 'eb1167b3-67a9-4378-bc65-c1e582e2e662', 7, 1798804824000, 'user', 'bob', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'refused', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (15, 'agent:main:memory:direct:bob', 'eb1167b3-67a9-4378-bc65-c1e582e2e662', 7, 1798804824000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: refused', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (16, 'agent:main:memory:direct:bob', 'eb1167b3-67a9-4378-bc65-c1e582e2e662', 8, 1798804827000, 'user', 'bob', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'doubled', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (17, 'agent:main:memory:direct:bob', 'eb1167b3-67a9-4378-bc65-c1e582e2e662', 8, 1798804827000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: doubled', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (18, 'agent:main:memory:group:club:thread:t1', 'e443df78-9558-467f-9ba9-1faf7a024204', 9, 1798804833000, 'user', 'di', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'a question', 'Conversation info (untrusted metadata):
```json
{"chat_id": "club", "message_id": "12", "sender": "Di (di)", "timestamp": "2027-01-01T12:00:33+00:00"}
```

[Memory club Fri 2027-01-01 12:00:33 UTC] Di (di): a question', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (19, 'agent:main:memory:group:club:thread:t1', 'e443df78-9558-467f-9ba9-1faf7a024204', 9, 1798804833000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: a question', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (20, 'agent:main:memory:group:club', 'f7c1bd87-4da5-4709-9471-3d60c8a70639', 10, 1798804836000, 'user', 'di', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'and here', 'Conversation info (untrusted metadata):
```json
{"chat_id": "club", "message_id": "13", "sender": "Di (di)", "timestamp": "2027-01-01T12:00:36+00:00"}
```

[Chat messages since your last reply - for context]
[Memory club Fri 2027-01-01 12:00:30 UTC] Cy (cy): an aside

[Current message - respond to this]
[Memory club Fri 2027-01-01 12:00:36 UTC] Di (di): and here', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (21, 'agent:main:memory:group:club', 'f7c1bd87-4da5-4709-9471-3d60c8a70639', 10, 1798804836000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: and here', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (22, 'agent:main:memory:direct:cy', '23a7711a-8133-4876-b7eb-dcd9e87a1613', 11, 1798804842000, 'user', 'cy', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'flood 0', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (23, 'agent:main:memory:direct:cy', '23a7711a-8133-4876-b7eb-dcd9e87a1613', 11, 1798804857000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: flood 0', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (24, 'agent:main:memory:direct:cy', '23a7711a-8133-4876-b7eb-dcd9e87a1613', 12, 1798804857000, 'user', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, '[Queue overflow] Dropped 2 messages due to cap.
Summary:
- flood 1
- flood 2', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (25, 'agent:main:memory:direct:cy', '23a7711a-8133-4876-b7eb-dcd9e87a1613', 12, 1798804857000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: [Queue overflow] Dro', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (26, 'agent:main:memory:direct:cy', '23a7711a-8133-4876-b7eb-dcd9e87a1613', 13, 1798804857000, 'user', 'cy', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'flood 3', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (27, 'agent:main:memory:direct:cy', '23a7711a-8133-4876-b7eb-dcd9e87a1613', 13, 1798804857000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: flood 3', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (28, 'agent:main:memory:direct:cy', '23a7711a-8133-4876-b7eb-dcd9e87a1613', 14, 1798804857000, 'user', 'cy', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'flood 4', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (29, 'agent:main:memory:direct:cy', '23a7711a-8133-4876-b7eb-dcd9e87a1613', 14, 1798804857000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: flood 4', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (30, 'agent:main:memory:direct:di', '1846d424-c17c-4279-a3c6-612f48268673', 15, 1798804917000, 'user', 'di', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'stopped', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (31, 'agent:main:memory:direct:eve', '5487ce1e-af19-422a-99b8-a714e61a441c', 16, 1798804926000, 'user', 'eve', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'paired', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (32, 'agent:main:memory:direct:eve', '5487ce1e-af19-422a-99b8-a714e61a441c', 16, 1798804926000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: paired', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (33, 'agent:main:memory:direct:bob', 'eb1167b3-67a9-4378-bc65-c1e582e2e662', NULL, 1798804932000, 'assistant', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'exact *text*', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (34, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 17, 1798804932000, 'user', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 'tick', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO transcript VALUES (35, 'agent:main:main', 'e3e70682-c209-4cac-a29f-6fbed82c07cd', 17, 1798804932000, 'assistant', NULL, 'demo/echo', 20, 5, 3, 2, 1, 0.25, NULL, NULL, 0, 0, 're: tick', NULL, 'hm', NULL, NULL, NULL, NULL, NULL);
INSERT INTO transitions VALUES (1, 'agent:main:main', 'idle', 'running', 'message', 1798804800000);
INSERT INTO transitions VALUES (2, 'agent:main:main', 'running', 'idle', 'run_completed', 1798804800000);
INSERT INTO transitions VALUES (3, 'agent:main:main', 'idle', 'running', 'message', 1798804806000);
INSERT INTO transitions VALUES (4, 'agent:main:main', 'running', 'idle', 'run_completed', 1798804806000);
INSERT INTO transitions VALUES (5, 'agent:main:main', 'idle', 'running', 'command', 1798804809000);
INSERT INTO transitions VALUES (6, 'agent:main:main', 'running', 'idle', 'run_completed', 1798804809000);
INSERT INTO transitions VALUES (7, 'agent:main:main', 'idle', 'running', 'message', 1798804812000);
INSERT INTO transitions VALUES (8, 'agent:main:main', 'running', 'idle', 'run_completed', 1798804812000);
INSERT INTO transitions VALUES (9, 'agent:main:memory:direct:bob', 'idle', 'running', 'message', 1798804815000);
INSERT INTO transitions VALUES (10, 'agent:main:memory:direct:bob', 'running', 'idle', 'run_completed', 1798804815000);
INSERT INTO transitions VALUES (11, 'agent:main:memory:direct:bob', 'idle', 'running', 'message', 1798804821000);
INSERT INTO transitions VALUES (12, 'agent:main:memory:direct:bob', 'running', 'idle', 'run_failed', 1798804821000);
INSERT INTO transitions VALUES (13, 'agent:main:memory:direct:bob', 'idle', 'running', 'message', 1798804824000);
INSERT INTO transitions VALUES (14, 'agent:main:memory:direct:bob', 'running', 'idle', 'run_completed', 1798804824000);
INSERT INTO transitions VALUES (15, 'agent:main:memory:direct:bob', 'idle', 'running', 'message', 1798804827000);
INSERT INTO transitions VALUES (16, 'agent:main:memory:direct:bob', 'running', 'idle', 'run_completed', 1798804827000);
INSERT INTO transitions VALUES (17, 'agent:main:memory:group:club:thread:t1', 'idle', 'running', 'message', 1798804833000);
INSERT INTO transitions VALUES (18, 'agent:main:memory:group:club:thread:t1', 'running', 'idle', 'run_completed', 1798804833000);
INSERT INTO transitions VALUES (19, 'agent:main:memory:group:club', 'idle', 'running', 'message', 1798804836000);
INSERT INTO transitions VALUES (20, 'agent:main:memory:group:club', 'running', 'idle', 'run_completed', 1798804836000);
INSERT INTO transitions VALUES (21, 'agent:main:memory:direct:cy', 'idle', 'running', 'message', 1798804842000);
INSERT INTO transitions VALUES (22, 'agent:main:memory:direct:cy', 'running', 'draining', 'run_completed', 1798804857000);
INSERT INTO transitions VALUES (23, 'agent:main:memory:direct:cy', 'draining', 'running', 'queue_quiet', 1798804857000);
INSERT INTO transitions VALUES (24, 'agent:main:memory:direct:cy', 'running', 'draining', 'run_completed', 1798804857000);
INSERT INTO transitions VALUES (25, 'agent:main:memory:direct:cy', 'draining', 'running', 'queue_quiet', 1798804857000);
INSERT INTO transitions VALUES (26, 'agent:main:memory:direct:cy', 'running', 'draining', 'run_completed', 1798804857000);
INSERT INTO transitions VALUES (27, 'agent:main:memory:direct:cy', 'draining', 'running', 'queue_quiet', 1798804857000);
INSERT INTO transitions VALUES (28, 'agent:main:memory:direct:cy', 'running', 'idle', 'run_completed', 1798804857000);
INSERT INTO transitions VALUES (29, 'agent:main:memory:direct:di', 'idle', 'running', 'message', 1798804917000);
INSERT INTO transitions VALUES (30, 'agent:main:memory:direct:di', 'running', 'idle', 'command', 1798804920000);
INSERT INTO transitions VALUES (31, 'agent:main:memory:direct:eve', 'idle', 'running', 'message', 1798804926000);
INSERT INTO transitions VALUES (32, 'agent:main:memory:direct:eve', 'running', 'idle', 'run_completed', 1798804926000);
INSERT INTO transitions VALUES (33, 'agent:main:main', 'idle', 'running', 'turn_requested', 1798804932000);
INSERT INTO transitions VALUES (34, 'agent:main:main', 'running', 'idle', 'run_completed', 1798804932000);
DELETE FROM search_index_data;
INSERT INTO search_index_data VALUES (1, X'22810D');
INSERT INTO search_index_data VALUES (10, X'0000000002011100000001020101');
INSERT INTO search_index_data VALUES (274877906945, X'00000202023030160101013118010132180101331A010101341C0101016101011001020466746572090102026E64140102087661696C61626C6506010462697264010101036361701802046861727406020B6F6E766572736174696F6E080107646F75626C6564100102037261770305016E0503016F19040470706564180202756518010565786163742101056661696C730D02046C6F6F6416010102010101010468657265140101026973010104010201740301086D6573736167657318020179010101036E616D07040265640602016F060103057468696E670601086F766572666C6F77180101067061697265641F010206656C6963616E010101087175657374696F6E120104027565180101027265020501020203020202020202020303030566757365640E0101037365650B010206746F707065641E0206756D6D61727909010E01047465787421020268650901040272650601030269730B01020369636B220102016F1803026F6C060101047573657208010AC2A731653537313236341F0105063763333835610B01010101010110030833353839653632351401030836346334636136641201030839663666633663361601010101010101030863643939343036351E04076564333465346201010102010101010118010103EBA6AC010403ECBBA8010103ECBBA8010103ED8EA0010403EBA6AC010104F09F90A6010405040405050708060B0806070E0B060404070508080D0808040B05060505080C0A0A0C06130907090B07060606070406070E100C0C120B140606060606');
DELETE FROM search_index_idx;
INSERT INTO search_index_idx VALUES (2, X'', 2);
DELETE FROM search_index_docsize;
INSERT INTO search_index_docsize VALUES (1, X'0C');
INSERT INTO search_index_docsize VALUES (2, X'07');
INSERT INTO search_index_docsize VALUES (3, X'03');
INSERT INTO search_index_docsize VALUES (5, X'02');
INSERT INTO search_index_docsize VALUES (6, X'09');
INSERT INTO search_index_docsize VALUES (7, X'07');
INSERT INTO search_index_docsize VALUES (8, X'04');
INSERT INTO search_index_docsize VALUES (9, X'04');
INSERT INTO search_index_docsize VALUES (10, X'05');
INSERT INTO search_index_docsize VALUES (11, X'03');
INSERT INTO search_index_docsize VALUES (12, X'04');
INSERT INTO search_index_docsize VALUES (13, X'02');
INSERT INTO search_index_docsize VALUES (14, X'02');
INSERT INTO search_index_docsize VALUES (15, X'03');
INSERT INTO search_index_docsize VALUES (16, X'02');
INSERT INTO search_index_docsize VALUES (17, X'03');
INSERT INTO search_index_docsize VALUES (18, X'03');
INSERT INTO search_index_docsize VALUES (19, X'04');
INSERT INTO search_index_docsize VALUES (20, X'03');
INSERT INTO search_index_docsize VALUES (21, X'04');
INSERT INTO search_index_docsize VALUES (22, X'03');
INSERT INTO search_index_docsize VALUES (23, X'04');
INSERT INTO search_index_docsize VALUES (24, X'0E');
INSERT INTO search_index_docsize VALUES (25, X'05');
INSERT INTO search_index_docsize VALUES (26, X'03');
INSERT INTO search_index_docsize VALUES (27, X'04');
INSERT INTO search_index_docsize VALUES (28, X'03');
INSERT INTO search_index_docsize VALUES (29, X'04');
INSERT INTO search_index_docsize VALUES (30, X'02');
INSERT INTO search_index_docsize VALUES (31, X'02');
INSERT INTO search_index_docsize VALUES (32, X'03');
INSERT INTO search_index_docsize VALUES (33, X'03');
INSERT INTO search_index_docsize VALUES (34, X'02');
INSERT INTO search_index_docsize VALUES (35, X'03');
DELETE FROM search_index_config;
INSERT INTO search_index_config VALUES ('version', 4);
COMMIT;
