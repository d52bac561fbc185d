-- Written by release 0.1.0, on fake models. Every later version must open it whole: never edit it.
BEGIN TRANSACTION;
CREATE TABLE calls (
	id VARCHAR NOT NULL, 
	started DATETIME NOT NULL, 
	transport VARCHAR NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "calls" VALUES('call_2923851c600e4c3e','2026-12-25 20:05:15.956204','test');
INSERT INTO "calls" VALUES('call_8521785b694b416b','2026-12-25 20:05:16.189625','test');
CREATE TABLE events (
	id INTEGER NOT NULL, 
	call_id VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	data JSON NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(call_id) REFERENCES calls (id)
);
INSERT INTO "events" VALUES(1,'call_2923851c600e4c3e','caller','{"at": 1.4, "item_id": "item_084320beef1c49d2", "text": "Check Tuesday please.", "last_sound": 1.1049999999999998, "wait": 0.2}');
INSERT INTO "events" VALUES(2,'call_2923851c600e4c3e','trace','{"at": 1.4, "turn": 1, "gap_ms": 295, "spans": [{"name": "end_of_turn", "start_ms": 0, "end_ms": 95, "speculative": false}, {"name": "asr", "start_ms": 95, "end_ms": 195, "speculative": true}, {"name": "tts", "start_ms": 195, "end_ms": 295, "speculative": true}], "overlaps": [{"name": "partial", "start_ms": -75, "end_ms": 25, "speculative": true}], "drafts": 1, "draft_hit": true, "wasted_tokens": 0}');
INSERT INTO "events" VALUES(3,'call_2923851c600e4c3e','task','{"at": 1.5, "task_id": "t1", "tool": "find", "status": "running", "progress": null, "message": ""}');
INSERT INTO "events" VALUES(4,'call_2923851c600e4c3e','agent','{"at": 2.0, "reply": 1, "item_id": "item_07160812b75a4fcd", "status": "completed", "heard": "One moment.", "unheard": ""}');
INSERT INTO "events" VALUES(5,'call_2923851c600e4c3e','task','{"at": 4.5, "task_id": "t1", "tool": "find", "status": "done", "progress": null, "message": "Tuesday is free."}');
INSERT INTO "events" VALUES(6,'call_2923851c600e4c3e','agent','{"at": 5.55, "reply": 2, "item_id": "item_24164f17468349cd", "status": "completed", "heard": "Tuesday is free.", "unheard": ""}');
INSERT INTO "events" VALUES(7,'call_2923851c600e4c3e','typed','{"at": 5.55, "item_id": "item_87cd3c4c5c8f4eaa", "text": "hello, \u00bfqu\u00e9 tal? \u4f60\u597d"}');
INSERT INTO "events" VALUES(8,'call_2923851c600e4c3e','trace','{"at": 5.72, "turn": 2, "gap_ms": 170, "spans": [{"name": "first_token", "start_ms": 0, "end_ms": 120, "speculative": false}, {"name": "tts", "start_ms": 120, "end_ms": 170, "speculative": false}], "overlaps": [], "drafts": 0, "draft_hit": false, "wasted_tokens": 0}');
INSERT INTO "events" VALUES(9,'call_2923851c600e4c3e','agent','{"at": 6.02, "reply": 3, "item_id": "item_23c7a1b0ab3d4417", "status": "completed", "heard": "Sure.", "unheard": ""}');
INSERT INTO "events" VALUES(10,'call_2923851c600e4c3e','notice','{"at": 6.02, "source": "front desk", "channel": "webhook", "content": "The lift is out of order.", "context": "", "handling": null}');
INSERT INTO "events" VALUES(11,'call_2923851c600e4c3e','ended','{"at": 9.02, "reason": "caller_left"}');
INSERT INTO "events" VALUES(12,'call_8521785b694b416b','caller','{"at": 1.4600000000000009, "item_id": "item_fcf2fe0c4ca24151", "text": "Tell me more.", "last_sound": 1.0550000000000004, "wait": 0.2}');
INSERT INTO "events" VALUES(13,'call_8521785b694b416b','trace','{"at": 1.4600000000000009, "turn": 1, "gap_ms": 405, "spans": [{"name": "end_of_turn", "start_ms": 0, "end_ms": 95, "speculative": false}, {"name": "asr", "start_ms": 95, "end_ms": 195, "speculative": true}, {"name": "first_token", "start_ms": 195, "end_ms": 295, "speculative": true}, {"name": "first_phrase", "start_ms": 295, "end_ms": 355, "speculative": false}, {"name": "tts", "start_ms": 355, "end_ms": 405, "speculative": false}], "overlaps": [{"name": "partial", "start_ms": -75, "end_ms": 25, "speculative": true}], "drafts": 1, "draft_hit": true, "wasted_tokens": 0}');
INSERT INTO "events" VALUES(14,'call_8521785b694b416b','agent','{"at": 2.460000000000001, "reply": 1, "item_id": "item_3a6e3621dc864a65", "status": "cancelled", "heard": "Sentence", "unheard": " number a is here. Sentence number b is here. Sentence number c is here."}');
INSERT INTO "events" VALUES(15,'call_8521785b694b416b','withdrawn','{"at": 2.460000000000001, "item_id": "item_fcf2fe0c4ca24151"}');
INSERT INTO "events" VALUES(16,'call_8521785b694b416b','withdrawn','{"at": 2.460000000000001, "item_id": "item_3a6e3621dc864a65"}');
INSERT INTO "events" VALUES(17,'call_8521785b694b416b','caller','{"at": 3.16, "item_id": "item_ccf7870683374d70", "text": "Tell me more And about the fees.", "last_sound": 2.751, "wait": 0.2}');
INSERT INTO "events" VALUES(18,'call_8521785b694b416b','trace','{"at": 3.16, "turn": 2, "gap_ms": 409, "spans": [{"name": "end_of_turn", "start_ms": 0, "end_ms": 99, "speculative": false}, {"name": "asr", "start_ms": 99, "end_ms": 199, "speculative": true}, {"name": "first_token", "start_ms": 199, "end_ms": 299, "speculative": true}, {"name": "first_phrase", "start_ms": 299, "end_ms": 359, "speculative": false}, {"name": "tts", "start_ms": 359, "end_ms": 409, "speculative": false}], "overlaps": [{"name": "partial", "start_ms": -391, "end_ms": -291, "speculative": true}], "drafts": 1, "draft_hit": true, "wasted_tokens": 0}');
INSERT INTO "events" VALUES(19,'call_8521785b694b416b','agent','{"at": 7.100000000000001, "reply": 2, "item_id": "item_15a4eb85d2484c03", "status": "cancelled", "heard": "Sentence number a is here. Sentence number b is here. Sentence", "unheard": " number c is here. Sentence number d is here. Sentence number e is here."}');
INSERT INTO "events" VALUES(20,'call_8521785b694b416b','caller','{"at": 7.800000000000001, "item_id": "item_d779397833d846d0", "text": "No stop that please.", "last_sound": 7.375000000000001, "wait": 0.2}');
INSERT INTO "events" VALUES(21,'call_8521785b694b416b','trace','{"at": 7.800000000000001, "turn": 3, "gap_ms": 425, "spans": [{"name": "end_of_turn", "start_ms": 0, "end_ms": 115, "speculative": false}, {"name": "asr", "start_ms": 115, "end_ms": 215, "speculative": true}, {"name": "first_token", "start_ms": 215, "end_ms": 315, "speculative": false}, {"name": "first_phrase", "start_ms": 315, "end_ms": 375, "speculative": false}, {"name": "tts", "start_ms": 375, "end_ms": 425, "speculative": false}], "overlaps": [{"name": "partial", "start_ms": -375, "end_ms": -275, "speculative": true}], "drafts": 1, "draft_hit": true, "wasted_tokens": 0}');
CREATE INDEX ix_calls_started ON calls (started);
CREATE INDEX ix_events_call_id ON events (call_id);
COMMIT;
