


SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;


CREATE FUNCTION public.signoff_refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'the signoff audit log is append-only'; END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;


CREATE TABLE public.signoff_calls (
    id character varying NOT NULL,
    state character varying NOT NULL,
    tenant character varying NOT NULL,
    subject character varying NOT NULL,
    identity character varying,
    likeness character varying,
    fingerprint character varying,
    attended integer NOT NULL,
    deadline double precision,
    claim character varying,
    created_at double precision NOT NULL,
    started_at double precision,
    ended_at double precision,
    header character varying NOT NULL,
    request character varying,
    review character varying,
    outcome character varying
);



CREATE TABLE public.signoff_checkpoints (
    seq bigint NOT NULL,
    note text NOT NULL
);



CREATE TABLE public.signoff_documents (
    hash text NOT NULL,
    kind text NOT NULL,
    body bytea NOT NULL
);



CREATE TABLE public.signoff_event_index (
    segment bigint NOT NULL,
    term bigint NOT NULL,
    start bigint NOT NULL,
    bits bytea NOT NULL
);



CREATE TABLE public.signoff_events (
    idx bigint NOT NULL,
    at text NOT NULL,
    kind text NOT NULL,
    subject text,
    tool text,
    risk text,
    outcome text,
    leaf bytea NOT NULL,
    body text NOT NULL
);



CREATE TABLE public.signoff_grants (
    id character varying NOT NULL,
    tenant character varying NOT NULL,
    subject character varying NOT NULL,
    tool character varying NOT NULL,
    expires_at double precision NOT NULL,
    approval_id character varying NOT NULL,
    binding character varying NOT NULL,
    args_digest character varying,
    body character varying NOT NULL
);



CREATE TABLE public.signoff_head (
    id bigint NOT NULL,
    indexed bigint NOT NULL
);



CREATE TABLE public.signoff_holds (
    idx bigint NOT NULL,
    body text NOT NULL
);



CREATE TABLE public.signoff_log_keys (
    seq bigint NOT NULL,
    verifier_key text NOT NULL,
    handover text
);



CREATE TABLE public.signoff_payloads (
    idx bigint NOT NULL,
    salt bytea NOT NULL,
    targets text,
    body text NOT NULL
);



CREATE TABLE public.signoff_state (
    namespace character varying NOT NULL,
    key character varying NOT NULL,
    value character varying NOT NULL
);



CREATE TABLE public.signoff_tree_nodes (
    node bigint NOT NULL,
    hash bytea NOT NULL
);



CREATE TABLE public.signoff_usage (
    meter character varying NOT NULL,
    number bigint NOT NULL,
    at double precision NOT NULL,
    total_before character varying NOT NULL,
    total_after character varying NOT NULL,
    keep_until double precision
);



CREATE TABLE public.signoff_version (
    version_num character varying(32) NOT NULL
);



INSERT INTO public.signoff_calls VALUES ('6637b0c3b090a341e364ab4', 'done', '', 'alice', '489698309a255977015fb963611ed7fbefcf12ac2aae901c5a8ee90bafbf0be7', NULL, '1569e7e30d10a217802329ce2f96429de371b5309388d211788f3b60a27851cc', 1, NULL, NULL, 1798229997.5867078, 1798229997.6059725, 1798229997.6115375, '{"ctx":{"principal":{"subject":"alice"},"runId":"chat-7"},"callId":"done","tool":"billing_refund","risk":"destructive","connector":"billing","toolkit":"billing","origin":"internal","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","approvers":["bob"]}', NULL, '{"needed":1,"reason":"This call to billing_refund, which is destructive, needs approval by one person.","policyIds":["approved-calls-run"],"votes":[{"voter":{"subject":"bob","kind":"user","tenant":"","roles":["approver"],"attributes":{}},"at":"2026-12-25T20:19:57.595922Z"}],"expiresAt":4638413997.588821}', '{"status":"ok","output":{"invoice":"A","amount":100}}');
INSERT INTO public.signoff_calls VALUES ('6637b0c3b7214142f85d154', 'unknown', '', 'alice', 'e1144bd099b9021218f5b747985c72a5dc1a1e6aba9585b76cabeda2b8ae7a5b', NULL, '8b98fda4faffa2ec8008d6b190063387955e5e4272181ec36fcb203818943386', 1, NULL, 'c3fba9d10fb4ded50c2aec075a86057a', 1798229997.613598, 1798229997.6313539, 1798229997.637165, '{"ctx":{"principal":{"subject":"alice"},"runId":"chat-7"},"callId":"unknown","tool":"billing_refund","risk":"destructive","connector":"billing","toolkit":"billing","origin":"internal","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","approvers":["bob"]}', '{"tool":{"name":"billing_refund","connector":"billing","toolkit":"billing","risk":"destructive","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"description":"","title":"Refund","inputSchema":{"type":"object","properties":{"amount":{"type":"integer"}}},"origin":"internal","confirmEach":false,"disabled":false,"audience":"end-user","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6"},"binding":"148045fa1182ecab00d2f685d896e490939c4c39ebd1ec01cf4049d4338a0157","args":{"invoice":"A","amount":13},"facts":{},"plan":{},"claimed":false}', '{"needed":1,"reason":"This call to billing_refund, which is destructive, needs approval by one person.","policyIds":["approved-calls-run"],"votes":[{"voter":{"subject":"bob","kind":"user","tenant":"","roles":["approver"],"attributes":{}},"at":"2026-12-25T20:19:57.620305Z"}],"expiresAt":4638413997.615427}', '{"status":"error","error":{"code":"outcome-unknown","message":"billing failed during the call: ConnectionResetError. The call may have taken effect. Do not repeat it; ask a person to check."}}');
INSERT INTO public.signoff_calls VALUES ('6637b0c3bd683bdec8572c0', 'done', '', 'dave', '401ce920372a1dd090ada154a91057ee5a418c76198f59acd0e04e898a9a9e2c', NULL, NULL, 1, NULL, NULL, 1798229997.6393087, 1798229997.6529694, 1798229997.657866, '{"ctx":{"principal":{"subject":"dave"}},"callId":"erased","tool":"billing_refund","risk":"destructive","connector":"billing","toolkit":"billing","origin":"internal","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","approvers":["bob"]}', NULL, NULL, NULL);
INSERT INTO public.signoff_calls VALUES ('6637b0c3c26856333ec519a', 'done', '', 'erin', '8c5bf2821230e14bc34b8a2532950e9bc7e917ed8cc119f1b172dc5f21d61e4b', NULL, 'c6e850a859631c0658d991afd7d7ea8348090229ef1e1ea5988d2ccc101ff48e', 1, NULL, NULL, 1798229997.6597898, 1798229997.673781, 1798229997.6785564, '{"ctx":{"principal":{"subject":"erin"}},"callId":"granted","tool":"billing_refund","risk":"destructive","connector":"billing","toolkit":"billing","origin":"internal","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","approvers":["bob"]}', NULL, '{"needed":1,"reason":"This call to billing_refund, which is destructive, needs approval by one person.","policyIds":["approved-calls-run"],"votes":[{"voter":{"subject":"bob","kind":"user","tenant":"","roles":["approver"],"attributes":{}},"at":"2026-12-25T20:19:57.665547Z"}],"expiresAt":4638413997.661358}', '{"status":"ok","output":{"invoice":"A","amount":3000}}');
INSERT INTO public.signoff_calls VALUES ('6637b0c3c77479567787231', 'denied', '', 'alice', '186665ec70719dcbddfd1223d50e59a235a1a4146ea8b5167facd79974955064', NULL, 'ede2c18cad65ebe6a08969a353c271e2c9a9191d2c705b528f8ec17091e02f47', 1, NULL, NULL, 1798229997.6804633, NULL, 1798229997.686158, '{"ctx":{"principal":{"subject":"alice"},"runId":"chat-7"},"callId":"denied","tool":"billing_refund","risk":"destructive","connector":"billing","toolkit":"billing","origin":"internal","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555"}', NULL, '{"needed":1,"reason":"This call to billing_refund, which is destructive, needs approval by one person.","policyIds":["approved-calls-run"],"votes":[],"expiresAt":4638413997.682015}', '{"status":"blocked","reason":"A person denied this call: Wrong invoice","cause":"denied"}');
INSERT INTO public.signoff_calls VALUES ('6637b0c3c98cc561c23657a', 'approved', '', 'alice', '4f595a363978d0e2cd2e3af33f03b23d24108df0c8896a570fb4d5a7d6de932f', NULL, '3db4e184fb5d9c810e8105b635ab2653d84c510da7e35b792a40b97acd4103bc', 1, 4638413997.690617, NULL, 1798229997.689045, NULL, NULL, '{"ctx":{"principal":{"subject":"alice"},"runId":"chat-7"},"callId":"approved","tool":"billing_refund","risk":"destructive","connector":"billing","toolkit":"billing","origin":"internal","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555"}', '{"tool":{"name":"billing_refund","connector":"billing","toolkit":"billing","risk":"destructive","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"description":"","title":"Refund","inputSchema":{"type":"object","properties":{"amount":{"type":"integer"}}},"origin":"internal","confirmEach":false,"disabled":false,"audience":"end-user","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6"},"binding":"148045fa1182ecab00d2f685d896e490939c4c39ebd1ec01cf4049d4338a0157","args":{"invoice":"A","amount":400},"facts":{},"plan":{},"claimed":false}', '{"needed":1,"reason":"This call to billing_refund, which is destructive, needs approval by one person.","policyIds":["approved-calls-run"],"votes":[{"voter":{"subject":"bob","kind":"user","tenant":"","roles":["approver"],"attributes":{}},"at":"2026-12-25T20:19:57.695422Z"}],"expiresAt":4638413997.690617}', NULL);
INSERT INTO public.signoff_calls VALUES ('6637b0c3cc3b5c81147382c', 'pending', '', 'alice', 'b82294a36319dae82aaaa497badfbd3609439efbd9d275c25ca65696a3d2a4b9', NULL, '8a377906c89b02c4dc4662b741839fd23160e31ec47eba0c6b7f76cfc3405b8b', 1, 4638413997.701658, NULL, 1798229997.700031, NULL, NULL, '{"ctx":{"principal":{"subject":"alice"},"runId":"chat-7"},"callId":"one of two","tool":"billing_refund","risk":"destructive","connector":"billing","toolkit":"billing","origin":"internal","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555"}', '{"tool":{"name":"billing_refund","connector":"billing","toolkit":"billing","risk":"destructive","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"description":"","title":"Refund","inputSchema":{"type":"object","properties":{"amount":{"type":"integer"}}},"origin":"internal","confirmEach":false,"disabled":false,"audience":"end-user","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6"},"binding":"148045fa1182ecab00d2f685d896e490939c4c39ebd1ec01cf4049d4338a0157","args":{"invoice":"A","amount":4000},"facts":{},"plan":{},"claimed":false}', '{"needed":2,"reason":"The policy \"refunds-above-3000\" holds this call to billing_refund for approval by 2 different people.","policyIds":["refunds-above-3000","approved-calls-run"],"votes":[{"voter":{"subject":"bob","kind":"user","tenant":"","roles":["approver"],"attributes":{}},"at":"2026-12-25T20:19:57.705708Z"}],"expiresAt":4638413997.701658}', NULL);



INSERT INTO public.signoff_checkpoints VALUES (1, 'signoff/c21038ce783f3d7c
0
47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=

— signoff/c21038ce783f3d7c AINLl9ZfJgmNkUG0817kIWhxef2mp/ZkinS+DdNfcoO9schpnSPRMbs39ReKx4gpoz/zfL3Ieshr3OL2ulF/Z8RHcAo=
');
INSERT INTO public.signoff_checkpoints VALUES (2, 'signoff/c21038ce783f3d7c
1
gd+n81K5IycdCCWkDf5BfKP/q7IB8UAx41d7rNKXSdQ=

— signoff/c21038ce783f3d7c AINLlw54Vwq1uKUHrRE3PNWkbcYsAGpAPiqhJiW/s515rUHpWz2ZMVXgnROcCEmczl6jmTaAyUdxbrJ4bzSct/oLHwA=
');
INSERT INTO public.signoff_checkpoints VALUES (3, 'signoff/c21038ce783f3d7c
30
PYgSU68HvCC7JnJWSJsBO8yk85Fb0tTT0oOzpf3k/B0=

— signoff/c21038ce783f3d7c AINLlxK3WIKzzv6YN+Rq2vVppkjgEHv5ZmV/bg3dhRTzFHJcF1TMxH+NPRzR2B1p3QOTkbjKuOngo9CLAbd1+AvGzAw=
');
INSERT INTO public.signoff_checkpoints VALUES (4, 'signoff/c21038ce783f3d7c
31
9U6yrMV+1iz8iSB1670j4Y+lAJlrgvn/zQ1nLcM9ykk=

— signoff/c21038ce783f3d7c SFrVim8soKKd5q3PLi+24jpawtChh5ieBX96lqHUrtdXmPX1xnRF87gsmVKiuiskF+fgYI+VryFBAy623Iydlq1Vxgo=
— signoff/c21038ce783f3d7c AINLl+ML9RwL/beedm7hy56xWar6rRKMNpU+Y+kdDPWgEIOzM4XXtGkdTIjipt+1jFLAfABphWrb9hM5UBvXCvGkggM=
');
INSERT INTO public.signoff_checkpoints VALUES (5, 'signoff/c21038ce783f3d7c
33
+whdXgoejfnahf0OJYaKlO9xiUAbm3UB5O+Zf2ZHz28=

— signoff/c21038ce783f3d7c SFrViiWf838Iwf/UtX9cOy5ZAL7m6+soVfzqIKUz79THhB4T4mPPqSrCrnR+LfvBtHgOsyI/rdl7IF9z5BmhDsuOSw0=
');



INSERT INTO public.signoff_documents VALUES ('28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555', 'policy', '\x2f2f2043617574696f75733a2072656164732072756e2c20616e642065766572797468696e6720656c736520776169747320666f72206f6e6520706572736f6e2e0a2f2f0a2f2f20412063616c6c206e6565647320746865206c6561737420636f6e746578742e617070726f76616c732c2066726f6d203020746f20352c20666f7220776869636820746869732066696c6520616c6c6f77732069743a0a2f2f20302072756e732069742c20322061736b732074776f20646966666572656e742070656f706c652c20616e64206966207468657265206973206e6f2073756368206e756d62657220697420697320626c6f636b65642e0a2f2f2041667465722061206368616e67652c2072756e20607369676e6f666620706f6c69637920636865636b602e0a0a406964282272656164732d72756e22290a7065726d697420287072696e636970616c2c20616374696f6e203d3d20416374696f6e3a3a2263616c6c222c207265736f75726365290a7768656e207b207265736f757263652e7269736b203d3d2022726561642220262620217265736f757263652e72657665616c735f73656372657473207d3b0a0a4069642822617070726f7665642d63616c6c732d72756e22290a7065726d697420287072696e636970616c2c20616374696f6e203d3d20416374696f6e3a3a2263616c6c222c207265736f7572636529207768656e207b20636f6e746578742e617070726f76616c73203e3d2031207d3b0a0a2f2f2057686f206d617920617070726f76652e204b656570206f74686572207065726d69747320746f20416374696f6e3a3a2263616c6c222c206f722063616c6c6572732063616e20617070726f7665207468656d73656c7665732e0a4069642822617070726f766572732d636c6561722d6f746865722d70656f706c65732d63616c6c7322290a7065726d697420287072696e636970616c20696e20526f6c653a3a22617070726f766572222c20616374696f6e203d3d20416374696f6e3a3a22617070726f7665222c207265736f75726365290a756e6c657373207b207072696e636970616c203d3d20636f6e746578742e726571756573746572207d3b0a0a2f2f204120666f726269642077696e73206f766572206576657279207065726d69742e20466f72206578616d706c653a0a2f2f0a2f2f2040696428226c617267652d726566756e647322292040726561736f6e2822526566756e64732061626f766520312c303030206e6565642074776f20617070726f7665727322290a2f2f20666f7262696420287072696e636970616c2c20616374696f6e203d3d20416374696f6e3a3a2263616c6c222c207265736f75726365203d3d20546f6f6c3a3a2262696c6c696e675f726566756e6422290a2f2f207768656e207b20636f6e746578742e696e7075742e616d6f756e74203e2031303030207d20756e6c657373207b20636f6e746578742e617070726f76616c73203e3d2032207d3b0a0a202020204069642822726566756e64732d61626f76652d3330303022290a20202020666f7262696420287072696e636970616c2c20616374696f6e203d3d20416374696f6e3a3a2263616c6c222c207265736f75726365203d3d20546f6f6c3a3a2262696c6c696e675f726566756e6422290a202020207768656e207b20636f6e746578742e696e7075742e616d6f756e74203e2033303030207d20756e6c657373207b20636f6e746578742e617070726f76616c73203e3d2032207d3b0a20202020');
INSERT INTO public.signoff_documents VALUES ('9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48', 'overrides', '\x7b22666f726d6174223a2276656e646f2f6f76657272696465734033222c22746f6f6c73223a7b2262696c6c696e675f726566756e64223a7b227469746c65223a22526566756e64227d7d7d');
INSERT INTO public.signoff_documents VALUES ('45610fd5c7dc1ee75b14433b986d476c2e44b8186ff21240a0e5834300b1b4f2', 'settings', '\x7b22617070726f76616c457870697279223a2237383839343068222c2261757468223a225b72656461637465645d222c2263616c6c54696d656f7574223a22326d222c22646f6f72223a7b22686f6c64223a22343573227d2c226c65617365223a22313573222c226c696d697473223a5b7b226d6178223a2235303030222c22706572223a227072696e636970616c222c2273756d223a22616d6f756e74222c22746f6f6c73223a5b2262696c6c696e675f726566756e64225d2c2277696e646f77223a2237383839343068227d5d2c226d637053657276657273223a7b7d2c226e6f74696679223a7b22636865636b706f696e7473223a7b7d2c226576656e7473223a7b7d2c226e6f7469636573223a7b7d7d2c226f6e636861696e223a7b2231696e6368223a7b226170694b6579223a225b72656461637465645d222c226261736555726c223a2268747470733a2f2f6170692e31696e63682e636f6d222c2276657273696f6e223a2276362e30227d2c22616464726573736573223a7b7d2c22636861696e4964223a312c22636f696e6765636b6f223a7b226170694b6579223a225b72656461637465645d222c2270726f223a66616c73657d2c22636f6e6669726d6174696f6e73223a312c22636f6e747261637473223a7b7d2c226d6178466565223a22302e3032222c226f70656e736561223a7b226170694b6579223a225b72656461637465645d222c226261736555726c223a2268747470733a2f2f6170692e6f70656e7365612e696f2f6170692f7632227d2c22706f6c796d61726b6574223a7b22636c6f6255726c223a2268747470733a2f2f636c6f622e706f6c796d61726b65742e636f6d222c2267616d6d6155726c223a2268747470733a2f2f67616d6d612d6170692e706f6c796d61726b65742e636f6d227d2c227265636569707454696d656f7574223a22393073222c2273776170446561646c696e65223a223168227d2c22706c7567696e73223a5b5d2c22726574656e74696f6e223a7b7d2c2273656372657473223a225b72656461637465645d227d');
INSERT INTO public.signoff_documents VALUES ('080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6', 'tool', '\x7b22696e707574536368656d61223a7b2270726f70657274696573223a7b22616d6f756e74223a7b2274797065223a22696e7465676572227d7d2c2274797065223a226f626a656374227d2c226e616d65223a2262696c6c696e675f726566756e64222c2272656d6f7465223a747275657d');
INSERT INTO public.signoff_documents VALUES ('5becd7f8894515d10793c3ef81933bed7c571fbe35df9119ee8b84180ce4650f', 'tool', '\x7b22696e707574536368656d61223a7b2274797065223a226f626a656374227d2c226e616d65223a2262696c6c696e675f6765745f696e766f696365222c2272656d6f7465223a747275657d');






INSERT INTO public.signoff_events VALUES (0, '2026-12-25T20:19:57.558518Z', 'config', NULL, NULL, NULL, NULL, '\x81dfa7f352b923271d0825a40dfe417ca3ffabb201f14031e3577bacd29749d4', '{"v":1,"index":0,"id":"b6e889d750ab5a1ac158347cc422efc9","at":"2026-12-25T20:19:57.558518Z","kind":"config","decidedBy":"guard","detail":{"action":"load","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","settingsHash":"45610fd5c7dc1ee75b14433b986d476c2e44b8186ff21240a0e5834300b1b4f2"}}');
INSERT INTO public.signoff_events VALUES (1, '2026-12-25T20:19:57.577719Z', 'config', NULL, NULL, NULL, NULL, '\xc8f6db34cf1f1c232d5212fbc306d57664a5086d29d16e835eb466589e678c98', '{"v":1,"index":1,"id":"70fd52e9958797d3b7ecd4291d3659af","at":"2026-12-25T20:19:57.577719Z","kind":"config","decidedBy":"guard","detail":{"action":"pin","connector":"billing","toolkit":"billing","tools":2,"listingHash":"edfc9d6df3d31bb7261998ee12ee75171df052ea31248a9f6d0e39cf21f84961"}}');
INSERT INTO public.signoff_events VALUES (2, '2026-12-25T20:19:57.582586Z', 'policy-decision', 'alice', 'billing_get_invoice', 'read', NULL, '\xf643743d5460332c30b003dc4234807969a7efa2c11c0b8f1abf76b1a0751eba', '{"v":1,"index":2,"id":"ccd8139df83d50cbbdcb51b8e0168349","at":"2026-12-25T20:19:57.582586Z","kind":"policy-decision","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"read","tool":"billing_get_invoice","risk":"read","decidedBy":"policy","detail":{"decision":"run","riskSource":"slug","riskReason":"its name says \"get\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"5becd7f8894515d10793c3ef81933bed7c571fbe35df9119ee8b84180ce4650f","policyIds":["reads-run"],"callKey":"6637b0c3ad3a07de2b71918","connector":"billing","toolkit":"billing","origin":"internal"},"payloadDigest":"282c04ff7aa6cd3114f30c5eba645b96782fae0ee22d7bdaeb8e7f097d1b6fe8"}');
INSERT INTO public.signoff_events VALUES (3, '2026-12-25T20:19:57.585489Z', 'tool-call', 'alice', 'billing_get_invoice', 'read', 'ok', '\xb188aed3dfaf500be2e81e34c5a778051ae3cb8f55132abded66506b8d2a3130', '{"v":1,"index":3,"id":"4fad55d6487a3c92995f31e54d9eaf7c","at":"2026-12-25T20:19:57.585489Z","kind":"tool-call","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"read","tool":"billing_get_invoice","risk":"read","outcome":"ok","decidedBy":"policy","detail":{"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","durationMs":5.576,"callKey":"6637b0c3ad3a07de2b71918","connector":"billing","toolkit":"billing","origin":"internal"},"payloadDigest":"a4b48ff92932c9181325322e1956d5218e90cab1ea66f6a3b3c251d4c08f8eaf"}');
INSERT INTO public.signoff_events VALUES (4, '2026-12-25T20:19:57.593108Z', 'policy-decision', 'alice', 'billing_refund', 'destructive', 'pending-approval', '\xec414a97dbaa66eae7f7002c506d9417b0cfb71221d90ddea0b10b11dfe5828c', '{"v":1,"index":4,"id":"7662190935ad5d81206e66b440fb5257","at":"2026-12-25T20:19:57.593108Z","kind":"policy-decision","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"done","tool":"billing_refund","risk":"destructive","outcome":"pending-approval","decidedBy":"policy","detail":{"decision":"ask","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"callKey":"6637b0c3b090a341e364ab4","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3b090a341e364ab4"},"payloadDigest":"1ae4c488ad238eab1c274762c46eb19c45ee0510d48cdafa200e5cd777229652"}');
INSERT INTO public.signoff_events VALUES (5, '2026-12-25T20:19:57.599486Z', 'approval', 'alice', 'billing_refund', 'destructive', NULL, '\x85bdff2ace1e75027fd0705973e5da57cf198fb322956c5a01736ea42f5f5c71', '{"v":1,"index":5,"id":"74afeefc1849b1a3f730537c615be7f4","at":"2026-12-25T20:19:57.599486Z","kind":"approval","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"done","tool":"billing_refund","risk":"destructive","decidedBy":"person","detail":{"action":"approve","state":"approved","waitedMs":9,"voter":{"subject":"bob","roles":["approver"],"signIn":"host","channel":"python","batch":false},"approvers":["bob"],"callKey":"6637b0c3b090a341e364ab4","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3b090a341e364ab4"}}');
INSERT INTO public.signoff_events VALUES (6, '2026-12-25T20:19:57.608500Z', 'policy-decision', 'alice', 'billing_refund', 'destructive', NULL, '\xef7a2a7e38363f2551b1898e66253fb1cffa65f85fa832dfc57c775cf905942b', '{"v":1,"index":6,"id":"3b31ce13b23e4eeaa93ede8d6f472c11","at":"2026-12-25T20:19:57.608500Z","kind":"policy-decision","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"done","tool":"billing_refund","risk":"destructive","decidedBy":"approval","detail":{"decision":"run","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"approvers":["bob"],"callKey":"6637b0c3b090a341e364ab4","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3b090a341e364ab4"},"payloadDigest":"19f0f77c89773aaab85f4078d39091c5a7bab5eb26ee6d0bf339991fb6450dbf"}');
INSERT INTO public.signoff_events VALUES (7, '2026-12-25T20:19:57.612064Z', 'tool-call', 'alice', 'billing_refund', 'destructive', 'ok', '\xcf6b9f0a0bb9c192b7833fa3be976e4cf6e87b46ad958a37a8f6e0e0cb92f856', '{"v":1,"index":7,"id":"64a6c4b1222ce5068ba62b266f458029","at":"2026-12-25T20:19:57.612064Z","kind":"tool-call","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"done","tool":"billing_refund","risk":"destructive","outcome":"ok","decidedBy":"approval","detail":{"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","approvers":["bob"],"durationMs":5.565,"callKey":"6637b0c3b090a341e364ab4","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3b090a341e364ab4"},"payloadDigest":"dfe97ee368abdf497bb0cfe36ad2a7fe8a67d718ae72934e3e48a2805446498e"}');
INSERT INTO public.signoff_events VALUES (8, '2026-12-25T20:19:57.618256Z', 'policy-decision', 'alice', 'billing_refund', 'destructive', 'pending-approval', '\xa0fb448da2f99e0c6c0358b1fc99b7080fb68491fcb3351b7b936164e03208e1', '{"v":1,"index":8,"id":"040728e23262e0b9072a1eb4f8c27f71","at":"2026-12-25T20:19:57.618256Z","kind":"policy-decision","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"unknown","tool":"billing_refund","risk":"destructive","outcome":"pending-approval","decidedBy":"policy","detail":{"decision":"ask","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"callKey":"6637b0c3b7214142f85d154","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3b7214142f85d154"},"payloadDigest":"52a5223a747bb3ab218d205c913bd39d53b039c38a5dc21d7b53b4f7aad84446"}');
INSERT INTO public.signoff_events VALUES (9, '2026-12-25T20:19:57.622960Z', 'approval', 'alice', 'billing_refund', 'destructive', NULL, '\xde01ff8849391919e409eeb68346d6482efccf4a8c9b6e8bff69e773ede428e5', '{"v":1,"index":9,"id":"04fbd29457d0df8f36f7621c7e217c37","at":"2026-12-25T20:19:57.622960Z","kind":"approval","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"unknown","tool":"billing_refund","risk":"destructive","decidedBy":"person","detail":{"action":"approve","state":"approved","waitedMs":7,"voter":{"subject":"bob","roles":["approver"],"signIn":"host","channel":"python","batch":false},"approvers":["bob"],"callKey":"6637b0c3b7214142f85d154","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3b7214142f85d154"}}');
INSERT INTO public.signoff_events VALUES (10, '2026-12-25T20:19:57.634434Z', 'policy-decision', 'alice', 'billing_refund', 'destructive', NULL, '\x2635ab41da2dc9978dda73ea50717c5293d0af8860c85e573d1842bf6e12e221', '{"v":1,"index":10,"id":"6f81a0ed4a99c6719f08b70484c59061","at":"2026-12-25T20:19:57.634434Z","kind":"policy-decision","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"unknown","tool":"billing_refund","risk":"destructive","decidedBy":"approval","detail":{"decision":"run","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"approvers":["bob"],"callKey":"6637b0c3b7214142f85d154","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3b7214142f85d154"},"payloadDigest":"78ddd5821e2a478f4f152e2d98dfa28642fbcb4def5848dd4fa79952c3131795"}');
INSERT INTO public.signoff_events VALUES (11, '2026-12-25T20:19:57.637746Z', 'tool-call', 'alice', 'billing_refund', 'destructive', 'error', '\xb7bd78b80a7c98ac7544c661b69b8a3ea5fde2c229ca541bc8ea3af2c12a5980', '{"v":1,"index":11,"id":"2568a21c1161e64239736d21f31ca1f3","at":"2026-12-25T20:19:57.637746Z","kind":"tool-call","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"unknown","tool":"billing_refund","risk":"destructive","outcome":"error","decidedBy":"approval","detail":{"errorCode":"outcome-unknown","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","approvers":["bob"],"durationMs":5.811,"callKey":"6637b0c3b7214142f85d154","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3b7214142f85d154"},"payloadDigest":"a4496fba9e0514d79805412451da73e63cf87a7627e10101c58299c07d7d95d3"}');
INSERT INTO public.signoff_events VALUES (12, '2026-12-25T20:19:57.643454Z', 'policy-decision', 'dave', 'billing_refund', 'destructive', 'pending-approval', '\x241791067da3e5c3299845ebb141e1fa2946436ebc634dd876c96a89ac583724', '{"v":1,"index":12,"id":"432c0a0dc8e03336913e07d09a20a02d","at":"2026-12-25T20:19:57.643454Z","kind":"policy-decision","principal":{"subject":"dave","kind":"user","tenant":"","roles":[]},"presence":"present","callId":"erased","tool":"billing_refund","risk":"destructive","outcome":"pending-approval","decidedBy":"policy","detail":{"decision":"ask","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"callKey":"6637b0c3bd683bdec8572c0","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3bd683bdec8572c0"},"payloadDigest":"c07e86eed0b18664563c90a3838c2dde8c3f5b413bdd0b156d58e694d3c54f85"}');
INSERT INTO public.signoff_events VALUES (13, '2026-12-25T20:19:57.647694Z', 'approval', 'dave', 'billing_refund', 'destructive', NULL, '\xba92cd607c2740a4de74cbe2b94ce3a8595d3c78294e17f9e46188ba7ea66c02', '{"v":1,"index":13,"id":"681f860c6eae7daf7896e360bc12aace","at":"2026-12-25T20:19:57.647694Z","kind":"approval","principal":{"subject":"dave","kind":"user","tenant":"","roles":[]},"presence":"present","callId":"erased","tool":"billing_refund","risk":"destructive","decidedBy":"person","detail":{"action":"approve","state":"approved","waitedMs":6,"voter":{"subject":"bob","roles":["approver"],"signIn":"host","channel":"python","batch":false},"approvers":["bob"],"callKey":"6637b0c3bd683bdec8572c0","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3bd683bdec8572c0"},"payloadDigest":"16a6625080d2092721db83fe614bf28e050fe669a1f6823fcc11e075c319703a"}');
INSERT INTO public.signoff_events VALUES (14, '2026-12-25T20:19:57.655505Z', 'policy-decision', 'dave', 'billing_refund', 'destructive', NULL, '\xf38a169ded4baa201836e9cb958ee260d16ddc95da6a59af636e63c13ca491b2', '{"v":1,"index":14,"id":"1f7394046c830305a17366dcf9309b55","at":"2026-12-25T20:19:57.655505Z","kind":"policy-decision","principal":{"subject":"dave","kind":"user","tenant":"","roles":[]},"presence":"present","callId":"erased","tool":"billing_refund","risk":"destructive","decidedBy":"approval","detail":{"decision":"run","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"approvers":["bob"],"callKey":"6637b0c3bd683bdec8572c0","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3bd683bdec8572c0"},"payloadDigest":"764ad5ba41a2c3ebcca414c8b591eab534472c2c33c3cea152dbbb90f4f1cd65"}');
INSERT INTO public.signoff_events VALUES (15, '2026-12-25T20:19:57.658393Z', 'tool-call', 'dave', 'billing_refund', 'destructive', 'ok', '\x9e5f704c29b4a9cee67ca687311794816b35371134ca0bbbd8f6c0502049f966', '{"v":1,"index":15,"id":"a04a1684f14728c5b03870a6b6b2b6ee","at":"2026-12-25T20:19:57.658393Z","kind":"tool-call","principal":{"subject":"dave","kind":"user","tenant":"","roles":[]},"presence":"present","callId":"erased","tool":"billing_refund","risk":"destructive","outcome":"ok","decidedBy":"approval","detail":{"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","approvers":["bob"],"durationMs":4.897,"callKey":"6637b0c3bd683bdec8572c0","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3bd683bdec8572c0"},"payloadDigest":"5614503a06b78f91ec51115137f8520ae62d82ff1d096bcbd6905a8b2c0dc056"}');
INSERT INTO public.signoff_events VALUES (16, '2026-12-25T20:19:57.663507Z', 'policy-decision', 'erin', 'billing_refund', 'destructive', 'pending-approval', '\xf362c449e6540c21ae4a8cb0ce76307f28ef3b538b93987b4b21de0976c53946', '{"v":1,"index":16,"id":"eda71bcbaac5084f14dcd817c691e4c6","at":"2026-12-25T20:19:57.663507Z","kind":"policy-decision","principal":{"subject":"erin","kind":"user","tenant":"","roles":[]},"presence":"present","callId":"granted","tool":"billing_refund","risk":"destructive","outcome":"pending-approval","decidedBy":"policy","detail":{"decision":"ask","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"callKey":"6637b0c3c26856333ec519a","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c26856333ec519a"},"payloadDigest":"1d33d227521dac49d74a7b6c1724edceb9f1fb24bdfd38542611c1078ef6099c"}');
INSERT INTO public.signoff_events VALUES (17, '2026-12-25T20:19:57.667886Z', 'approval', 'erin', 'billing_refund', 'destructive', NULL, '\x50bf2b8b087f9de18005d22bbbd82d877757afe77219c757d26cad92b1e44fe4', '{"v":1,"index":17,"id":"2d43ac976d31d8a010f4e1188a90ab36","at":"2026-12-25T20:19:57.667886Z","kind":"approval","principal":{"subject":"erin","kind":"user","tenant":"","roles":[]},"presence":"present","callId":"granted","tool":"billing_refund","risk":"destructive","decidedBy":"person","detail":{"action":"approve","state":"approved","waitedMs":6,"voter":{"subject":"bob","roles":["approver"],"signIn":"host","channel":"python","batch":false},"approvers":["bob"],"callKey":"6637b0c3c26856333ec519a","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c26856333ec519a"}}');
INSERT INTO public.signoff_events VALUES (18, '2026-12-25T20:19:57.667886Z', 'approval', 'erin', 'billing_refund', 'destructive', NULL, '\x502aa441bb82f3bf3cc27aef1b3d0cd6a6a81512b969ea8eb1d0e99a25d76382', '{"v":1,"index":18,"id":"b7b8757bd9409af89a46af30f8d679dd","at":"2026-12-25T20:19:57.667886Z","kind":"approval","principal":{"subject":"erin","kind":"user","tenant":"","roles":[]},"presence":"present","callId":"granted","tool":"billing_refund","risk":"destructive","decidedBy":"person","detail":{"action":"grant","grantId":"6637b0c3c466173e00d9578","scope":"tool","expiresAt":"2109-02-13T20:19:57.665108+00:00","approvers":["bob"],"voter":{"subject":"bob","roles":["approver"],"signIn":"host","channel":"python","batch":false},"callKey":"6637b0c3c26856333ec519a","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c26856333ec519a"}}');
INSERT INTO public.signoff_events VALUES (19, '2026-12-25T20:19:57.675900Z', 'policy-decision', 'erin', 'billing_refund', 'destructive', NULL, '\xfdd1c86d6b6ab894410b6c05a0cb910bd36d499fa06b88c5dfcf724e23e7dde7', '{"v":1,"index":19,"id":"a3c4b1a6de1db16176123cb5167bf9b9","at":"2026-12-25T20:19:57.675900Z","kind":"policy-decision","principal":{"subject":"erin","kind":"user","tenant":"","roles":[]},"presence":"present","callId":"granted","tool":"billing_refund","risk":"destructive","decidedBy":"approval","detail":{"decision":"run","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"approvers":["bob"],"callKey":"6637b0c3c26856333ec519a","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c26856333ec519a"},"payloadDigest":"f35e6c50e6f78356aa3e87f22867a7fa6aac2413e9e81fbba094a066faefdb70"}');
INSERT INTO public.signoff_events VALUES (20, '2026-12-25T20:19:57.679050Z', 'tool-call', 'erin', 'billing_refund', 'destructive', 'ok', '\x8b905ab2e987d3b8e8a5631ba50cc7d114b7ed007c618d23585fd53dda2fc7aa', '{"v":1,"index":20,"id":"29021aa56d15bef2e156e63450b48554","at":"2026-12-25T20:19:57.679050Z","kind":"tool-call","principal":{"subject":"erin","kind":"user","tenant":"","roles":[]},"presence":"present","callId":"granted","tool":"billing_refund","risk":"destructive","outcome":"ok","decidedBy":"approval","detail":{"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","approvers":["bob"],"durationMs":4.776,"callKey":"6637b0c3c26856333ec519a","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c26856333ec519a"},"payloadDigest":"2fe1bac720ffd8ebbbeae74142eba9ad5b3332d7f5993fb2f6d0aab0ed95f194"}');
INSERT INTO public.signoff_events VALUES (21, '2026-12-25T20:19:57.684327Z', 'policy-decision', 'alice', 'billing_refund', 'destructive', 'pending-approval', '\x93a9063f7c6cfb2568248ae9c56b9ab220062cfc93fef12022b504495ea0ffc1', '{"v":1,"index":21,"id":"e3bf71c1bcab63caff0430615f81a896","at":"2026-12-25T20:19:57.684327Z","kind":"policy-decision","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"denied","tool":"billing_refund","risk":"destructive","outcome":"pending-approval","decidedBy":"policy","detail":{"decision":"ask","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"callKey":"6637b0c3c77479567787231","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c77479567787231"},"payloadDigest":"d608dc42f85d02a2248eee43342e23bab0364a8aff38aad7440f0416007f4f47"}');
INSERT INTO public.signoff_events VALUES (22, '2026-12-25T20:19:57.687142Z', 'approval', 'alice', 'billing_refund', 'destructive', NULL, '\x898c6093a1754d936988da25d2249d2f7434a785bceb66aae132959a166a5f10', '{"v":1,"index":22,"id":"b446479a47bb8b779b30754058216c77","at":"2026-12-25T20:19:57.687142Z","kind":"approval","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"denied","tool":"billing_refund","risk":"destructive","decidedBy":"person","detail":{"action":"deny","state":"denied","waitedMs":6,"voter":{"subject":"bob","roles":["approver"],"signIn":"host","channel":"python","batch":false},"approvers":["bob"],"callKey":"6637b0c3c77479567787231","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c77479567787231"},"payloadDigest":"2e4990cb6e844b7a2c90ed3cc7375054510a325c81ede7d0d7c98ebcffb3e189"}');
INSERT INTO public.signoff_events VALUES (23, '2026-12-25T20:19:57.687142Z', 'tool-call', 'alice', 'billing_refund', 'destructive', 'blocked', '\x2a04346a33116493d98a482677962696b82668c8d7b74ce12cf048714b1e7517', '{"v":1,"index":23,"id":"1760a1a062089a3a99045a2f0f354a30","at":"2026-12-25T20:19:57.687142Z","kind":"tool-call","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"denied","tool":"billing_refund","risk":"destructive","outcome":"blocked","decidedBy":"approval","detail":{"cause":"denied","policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","callKey":"6637b0c3c77479567787231","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c77479567787231"},"payloadDigest":"8d6a3c9ed1aa1dd85c6c2f616ee1659231dc371a37ca8ce7338a0eda90aa0bb2"}');
INSERT INTO public.signoff_events VALUES (24, '2026-12-25T20:19:57.692948Z', 'policy-decision', 'alice', 'billing_refund', 'destructive', 'pending-approval', '\x5a1f4609c456cf572f986face17a29a99ea208ac0af9eb3b76cbeb8d219b6006', '{"v":1,"index":24,"id":"9d451645a76f5fce3e29711bb9977ff5","at":"2026-12-25T20:19:57.692948Z","kind":"policy-decision","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"approved","tool":"billing_refund","risk":"destructive","outcome":"pending-approval","decidedBy":"policy","detail":{"decision":"ask","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["approved-calls-run"],"approvalsNeeded":1,"callKey":"6637b0c3c98cc561c23657a","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c98cc561c23657a"},"payloadDigest":"b3e05722d89e3fce560fe1e20de8c117b371e9d389061c7499eceb70019e07f5"}');
INSERT INTO public.signoff_events VALUES (25, '2026-12-25T20:19:57.697982Z', 'approval', 'alice', 'billing_refund', 'destructive', NULL, '\xfccbb94c228e51ea8ff23dee05c3a48d4ba599e7efbf03231bd2858a3175b739', '{"v":1,"index":25,"id":"9d0e980226c344f08809bcc3755b8914","at":"2026-12-25T20:19:57.697982Z","kind":"approval","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"approved","tool":"billing_refund","risk":"destructive","decidedBy":"person","detail":{"action":"approve","state":"approved","waitedMs":6,"voter":{"subject":"bob","roles":["approver"],"signIn":"host","channel":"python","batch":false},"approvers":["bob"],"callKey":"6637b0c3c98cc561c23657a","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3c98cc561c23657a"}}');
INSERT INTO public.signoff_events VALUES (26, '2026-12-25T20:19:57.703924Z', 'policy-decision', 'alice', 'billing_refund', 'destructive', 'pending-approval', '\xd5ade9eb345fbd72dee82e8bd99a3f185f52b88e8ffdcff0e79ec997740e820d', '{"v":1,"index":26,"id":"ca5f7a14c075c840dd1a8747b2368257","at":"2026-12-25T20:19:57.703924Z","kind":"policy-decision","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"one of two","tool":"billing_refund","risk":"destructive","outcome":"pending-approval","decidedBy":"policy","detail":{"decision":"ask","riskSource":"slug","riskReason":"its name says \"refund\"","openWorld":false,"revealsSecrets":false,"policyHash":"28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555","overridesHash":"9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48","definitionHash":"080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6","policyIds":["refunds-above-3000","approved-calls-run"],"approvalsNeeded":2,"callKey":"6637b0c3cc3b5c81147382c","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3cc3b5c81147382c"},"payloadDigest":"729bc7fadfd5fb3c6604042550aad75e2db980309820b23aa67d35d14d63f27f"}');
INSERT INTO public.signoff_events VALUES (27, '2026-12-25T20:19:57.708225Z', 'approval', 'alice', 'billing_refund', 'destructive', NULL, '\x57ab426c603b37abb1f461eef00083835a6aa64a46792f22a5c694f70255ac07', '{"v":1,"index":27,"id":"c322fa4b9ca3d6289df38fd0534f86c2","at":"2026-12-25T20:19:57.708225Z","kind":"approval","principal":{"subject":"alice","kind":"user","tenant":"","roles":[]},"presence":"present","runId":"chat-7","callId":"one of two","tool":"billing_refund","risk":"destructive","decidedBy":"person","detail":{"action":"approve","state":"pending","waitedMs":6,"voter":{"subject":"bob","roles":["approver"],"signIn":"host","channel":"python","batch":false},"approvers":["bob"],"callKey":"6637b0c3cc3b5c81147382c","connector":"billing","toolkit":"billing","origin":"internal","approvalId":"6637b0c3cc3b5c81147382c"}}');
INSERT INTO public.signoff_events VALUES (28, '2026-12-25T20:19:57.711168Z', 'config', 'admin', NULL, NULL, NULL, '\xb5510bfe817743e2336dbe2268ada3f269646060904c1bbfaff46e8bd24e72a7', '{"v":1,"index":28,"id":"74adc325b94863634bc399314ac8dc66","at":"2026-12-25T20:19:57.711168Z","kind":"config","principal":{"subject":"admin","kind":"user","tenant":"","roles":["admin"]},"decidedBy":"person","detail":{"action":"freeze","scope":{"agent":"frozen"}}}');
INSERT INTO public.signoff_events VALUES (29, '2026-12-25T20:19:57.726318Z', 'erasure', 'admin', NULL, NULL, NULL, '\x82db3fa3b7999569bccf38ef7b773e55c402ee4d09f93d45361bc93b0635c820', '{"v":1,"index":29,"id":"3ed88e5571f7616540f896970c1ed47f","at":"2026-12-25T20:19:57.726318Z","kind":"erasure","principal":{"subject":"admin","kind":"user","tenant":"","roles":["admin"]},"decidedBy":"person","detail":{"action":"erase","subject":"dave","count":4,"ranges":[[12,15]]}}');
INSERT INTO public.signoff_events VALUES (30, '2026-12-25T20:19:57.768918Z', 'config', 'admin', NULL, NULL, NULL, '\x987a285c21915ca13ff6a9a42a58a09ca9773e503d7a7abe288a91d6ff240c9a', '{"v":1,"index":30,"id":"50f43f804a60e6b616bcc963db7059c6","at":"2026-12-25T20:19:57.768918Z","kind":"config","principal":{"subject":"admin","kind":"user","tenant":"","roles":["admin"]},"decidedBy":"person","detail":{"action":"rotate-key","verifierKey":"signoff/c21038ce783f3d7c+485ad58a+AVczlCWuVQY6PeE2ScD/nTp8pO5L4E5Z8uLlJ6lN2u6w","previousKey":"signoff/c21038ce783f3d7c+00834b97+AUrzkd4VhFemmQXfA7qKzg6DLDXE0Pd6W2yC737wV2sf","handedOver":true}}');
INSERT INTO public.signoff_events VALUES (31, '2026-12-25T20:19:57.788270Z', 'auth', 'alice', NULL, NULL, NULL, '\xd3f61e079f55d9ec26c1da48c915d6a87282b08910b4644c3c58e81c9af41b5e', '{"v":1,"index":31,"id":"3068b39c2347eabbb0ae9faa0821874f","at":"2026-12-25T20:19:57.788270Z","kind":"auth","principal":{"subject":"alice","kind":"user","tenant":"","roles":["caller"]},"decidedBy":"person","detail":{"action":"token-create","tokenId":"190ed4d0a3f7","by":"operator","actsForOthers":false,"expiresAt":"2109-02-13T20:19:57.786331+00:00"}}');
INSERT INTO public.signoff_events VALUES (32, '2026-12-25T20:19:57.790263Z', 'export', 'admin', NULL, NULL, NULL, '\x5663380dacd712b3a7e51aa4c7682935a1a2b11ad697cb27c730fd95e030b5d1', '{"v":1,"index":32,"id":"23463aec1026100b4249eda2553fcd7f","at":"2026-12-25T20:19:57.790263Z","kind":"export","principal":{"subject":"admin","kind":"user","tenant":"","roles":["admin"]},"decidedBy":"person","detail":{"action":"export","format":"bundle","withPayloads":true}}');



INSERT INTO public.signoff_grants VALUES ('6637b0c3c466173e00d9578', '', 'erin', 'billing_refund', 4390229997.665108, '6637b0c3c26856333ec519a', '148045fa1182ecab00d2f685d896e490939c4c39ebd1ec01cf4049d4338a0157', NULL, '{"id":"6637b0c3c466173e00d9578","tenant":"","subject":"erin","tool":"billing_refund","scope":"tool","presence":"present","grantedBy":{"subject":"bob","kind":"user","tenant":"","display":null,"roles":["approver"],"attributes":{}},"approvalId":"6637b0c3c26856333ec519a","createdAt":"2026-12-25T20:19:57.665547Z","expiresAt":"2109-02-13T20:19:57.665108Z"}');



INSERT INTO public.signoff_head VALUES (1, 0);






INSERT INTO public.signoff_log_keys VALUES (1, 'signoff/c21038ce783f3d7c+00834b97+AUrzkd4VhFemmQXfA7qKzg6DLDXE0Pd6W2yC737wV2sf', NULL);
INSERT INTO public.signoff_log_keys VALUES (2, 'signoff/c21038ce783f3d7c+485ad58a+AVczlCWuVQY6PeE2ScD/nTp8pO5L4E5Z8uLlJ6lN2u6w', 'signoff key handover
signoff/c21038ce783f3d7c+485ad58a+AVczlCWuVQY6PeE2ScD/nTp8pO5L4E5Z8uLlJ6lN2u6w

— signoff/c21038ce783f3d7c AINLlyL/QkgJArWg4nEw+oQr1kPqmZqBAIu15g0/Cjio1hy23hRj7US/2govUdt+OjL8EnfSLRYDg5/iqyC04S7XWg4=
');



INSERT INTO public.signoff_payloads VALUES (2, '\x1014bce57b5e68f7fc3417111e618e7528123e97a2d1bd07e663eb8ae350ee29', NULL, '{"args":{},"now":1798229997.5795739}');
INSERT INTO public.signoff_payloads VALUES (3, '\x116c09cc9d337a58902a38e22515aefd1b8381530e38dc44ea52d7529d73d158', NULL, '{"output":{}}');
INSERT INTO public.signoff_payloads VALUES (4, '\xa3fa1dae4c3f45824bd0ba781f69cd3b2e6966791417c23389b16523125b2fd4', NULL, '{"args":{"invoice":"A","amount":100},"reason":"This call to billing_refund, which is destructive, needs approval by one person.","now":1798229997.5888212}');
INSERT INTO public.signoff_payloads VALUES (6, '\xdb7b8dc5ec7a0798b4aa1bbb3934355a4b00633a6933a5202d421d67955f17f3', NULL, '{"args":{"invoice":"A","amount":100},"now":1798229997.6059725}');
INSERT INTO public.signoff_payloads VALUES (7, '\x830e9548ed0d5226558f215f7516a8e37686b875a516bc12048b3feafcbd8271', NULL, '{"output":{"invoice":"A","amount":100}}');
INSERT INTO public.signoff_payloads VALUES (8, '\x838e342edab4c4d99353b520649b7ef12dc61e693c3fdba9eed69eec260f2904', NULL, '{"args":{"invoice":"A","amount":13},"reason":"This call to billing_refund, which is destructive, needs approval by one person.","now":1798229997.6154268}');
INSERT INTO public.signoff_payloads VALUES (10, '\x904385f1954cdb234d80bdcf6010fbe2912253e7821da23e454858ba19d83f84', NULL, '{"args":{"invoice":"A","amount":13},"now":1798229997.6313539}');
INSERT INTO public.signoff_payloads VALUES (11, '\x33c275b1fceb8a9476b8ffbf542135dfeb021b08c0bc41a9f6bc0fcc23bc75df', NULL, '{"error":"billing failed during the call: ConnectionResetError. The call may have taken effect. Do not repeat it; ask a person to check."}');
INSERT INTO public.signoff_payloads VALUES (16, '\xc757f24cc26cb8f3cecd4969b7a2cc3b8971c1b517e96eb0375f5321e054e81e', NULL, '{"args":{"invoice":"A","amount":3000},"reason":"This call to billing_refund, which is destructive, needs approval by one person.","now":1798229997.661358}');
INSERT INTO public.signoff_payloads VALUES (19, '\x9640868cc79a1e621c08647dc260362e093bfde1126d1608b8c65272647d83a2', NULL, '{"args":{"invoice":"A","amount":3000},"now":1798229997.673781}');
INSERT INTO public.signoff_payloads VALUES (20, '\x22133fac6618a535165048aaa408b8e3b00c73a26309742db86ffad94faadeb9', NULL, '{"output":{"invoice":"A","amount":3000}}');
INSERT INTO public.signoff_payloads VALUES (21, '\xb6b4ef958d846925d833eacb10ac128c227bd155012487c7dbef8fcf19813ad0', NULL, '{"args":{"invoice":"A","amount":300},"reason":"This call to billing_refund, which is destructive, needs approval by one person.","now":1798229997.6820152}');
INSERT INTO public.signoff_payloads VALUES (22, '\x23e15277c1c8a2f5bf6a676e19d929ed1ee75afdb3d77761c4b497e493d5fa30', NULL, '{"comment":"Wrong invoice"}');
INSERT INTO public.signoff_payloads VALUES (23, '\x8c33f624c5b506e7f2a783ba142f3f3dd87cef00237a6375b9752398cebf1f84', NULL, '{"reason":"A person denied this call: Wrong invoice"}');
INSERT INTO public.signoff_payloads VALUES (24, '\x94bcbc1edcf80de483d493aff46257421c1d316d9f1b4a9aaa88bd0ac55c018a', NULL, '{"args":{"invoice":"A","amount":400},"reason":"This call to billing_refund, which is destructive, needs approval by one person.","now":1798229997.690617}');
INSERT INTO public.signoff_payloads VALUES (26, '\x4141b52f021ffa71097d179d9d679cc2eb186aa995b419c1d7fe395b2bceb1a9', NULL, '{"args":{"invoice":"A","amount":4000},"reason":"The policy \"refunds-above-3000\" holds this call to billing_refund for approval by 2 different people.","now":1798229997.7016582}');



INSERT INTO public.signoff_state VALUES ('config', 'loaded', '{"policyHash": "28aba9089ad16dbb7c605d7cea3a355a239191d79256a53e83b5dac3bed6d555", "overridesHash": "9fb9196f36a9f96e59f24337f6a8d6c72b92a5648979a6eafce854bf042e1e48", "settingsHash": "45610fd5c7dc1ee75b14433b986d476c2e44b8186ff21240a0e5834300b1b4f2"}');
INSERT INTO public.signoff_state VALUES ('pins', '["billing","billing"]', '{"billing_refund": "080d81f1166c1c5b3b3ddc159b53d944f664f3a1229e3a51b5e920c3799983e6", "billing_get_invoice": "5becd7f8894515d10793c3ef81933bed7c571fbe35df9119ee8b84180ce4650f"}');
INSERT INTO public.signoff_state VALUES ('freezes', '701473e45b195641d6044d0c404fea12894e4960d0012e4b1d40ba31ca8ddef1', '{"agent": "frozen", "by": "admin", "byTenant": "", "at": "2026-12-25T20:19:57.710000Z"}');
INSERT INTO public.signoff_state VALUES ('tokens', '190ed4d0a3f7', '{"hash": "863b23fe6262b7ee06f8b3fc73507c6aa5c14b149e44ff3a6f89c458d6aafa76", "token": {"id": "190ed4d0a3f7", "subject": "alice", "kind": "user", "tenant": "", "roles": ["caller"], "attributes": {}, "actsForOthers": false, "createdBy": "operator", "createdAt": "2026-12-25T20:19:57.786331Z", "expiresAt": "2109-02-13T20:19:57.786331Z"}}');



INSERT INTO public.signoff_tree_nodes VALUES (15, '\x18ec0ce29e5b70a3ca302cfbebc0b3faef04fd4c2747cb05ae1cdff92f03c957');
INSERT INTO public.signoff_tree_nodes VALUES (47, '\xf13ba4a0d4eb5133331c93e61b796c44dddd3815c3efd95d3b3a6423b2f052c7');
INSERT INTO public.signoff_tree_nodes VALUES (31, '\xe2a80bf3964d701ebb71cc09873a108f6e1108844621bd779ed6ec144d99b6d4');



INSERT INTO public.signoff_usage VALUES ('00cba2505c2064f04deb634ee2e6bd0181d8c945aa3206533276d0fddc5bbb7a', 1, 1798229997.6059725, '0', '100', 4638413997.605972);
INSERT INTO public.signoff_usage VALUES ('00cba2505c2064f04deb634ee2e6bd0181d8c945aa3206533276d0fddc5bbb7a', 2, 1798229997.6313539, '100', '113', 4638413997.631353);
INSERT INTO public.signoff_usage VALUES ('3b21bba2e132108b72226c54637d59c7087e10e4f84951f908c6570ddf3c3eb3', 1, 1798229997.6529694, '0', '200', 4638413997.652969);
INSERT INTO public.signoff_usage VALUES ('43b2f038e9e2e7aa4a9c374bbacfa7f9c266e947bf64fd3583347f339815fa51', 1, 1798229997.673781, '0', '3000', 4638413997.67378);



INSERT INTO public.signoff_version VALUES ('0001');



ALTER TABLE ONLY public.signoff_calls
    ADD CONSTRAINT signoff_calls_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.signoff_checkpoints
    ADD CONSTRAINT signoff_checkpoints_pkey PRIMARY KEY (seq);



ALTER TABLE ONLY public.signoff_documents
    ADD CONSTRAINT signoff_documents_pkey PRIMARY KEY (hash);



ALTER TABLE ONLY public.signoff_event_index
    ADD CONSTRAINT signoff_event_index_pkey PRIMARY KEY (segment, term, start);



ALTER TABLE ONLY public.signoff_events
    ADD CONSTRAINT signoff_events_pkey PRIMARY KEY (idx);



ALTER TABLE ONLY public.signoff_grants
    ADD CONSTRAINT signoff_grants_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.signoff_head
    ADD CONSTRAINT signoff_head_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.signoff_holds
    ADD CONSTRAINT signoff_holds_pkey PRIMARY KEY (idx);



ALTER TABLE ONLY public.signoff_log_keys
    ADD CONSTRAINT signoff_log_keys_pkey PRIMARY KEY (seq);



ALTER TABLE ONLY public.signoff_payloads
    ADD CONSTRAINT signoff_payloads_pkey PRIMARY KEY (idx);



ALTER TABLE ONLY public.signoff_state
    ADD CONSTRAINT signoff_state_pkey PRIMARY KEY (namespace, key);



ALTER TABLE ONLY public.signoff_tree_nodes
    ADD CONSTRAINT signoff_tree_nodes_pkey PRIMARY KEY (node);



ALTER TABLE ONLY public.signoff_usage
    ADD CONSTRAINT signoff_usage_pkey PRIMARY KEY (meter, number);



ALTER TABLE ONLY public.signoff_version
    ADD CONSTRAINT signoff_version_pkc PRIMARY KEY (version_num);



CREATE INDEX ix_signoff_grants_approval_id ON public.signoff_grants USING btree (approval_id);



CREATE INDEX ix_signoff_usage_keep_until ON public.signoff_usage USING btree (keep_until);



CREATE INDEX signoff_calls_deadline ON public.signoff_calls USING btree (deadline) WHERE (deadline IS NOT NULL);



CREATE INDEX signoff_calls_history ON public.signoff_calls USING btree (tenant, id) WHERE (attended = 1);



CREATE UNIQUE INDEX signoff_calls_identity ON public.signoff_calls USING btree (identity) WHERE (identity IS NOT NULL);



CREATE INDEX signoff_calls_inbox ON public.signoff_calls USING btree (state, id) WHERE (attended = 1);



CREATE INDEX signoff_calls_likeness ON public.signoff_calls USING btree (likeness, id) WHERE (likeness IS NOT NULL);



CREATE INDEX signoff_calls_own ON public.signoff_calls USING btree (tenant, subject, id) WHERE (attended = 1);



CREATE INDEX signoff_calls_tenant ON public.signoff_calls USING btree (tenant, state, id) WHERE (attended = 1);



CREATE INDEX signoff_calls_twins ON public.signoff_calls USING btree (fingerprint, state) WHERE (attended = 1);



CREATE INDEX signoff_grants_holder ON public.signoff_grants USING btree (tenant, subject, tool, expires_at);



CREATE INDEX signoff_usage_window ON public.signoff_usage USING btree (meter, at, number);



CREATE TRIGGER signoff_checkpoints_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.signoff_checkpoints FOR EACH STATEMENT EXECUTE FUNCTION public.signoff_refuse_change();



CREATE TRIGGER signoff_documents_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.signoff_documents FOR EACH STATEMENT EXECUTE FUNCTION public.signoff_refuse_change();



CREATE TRIGGER signoff_events_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.signoff_events FOR EACH STATEMENT EXECUTE FUNCTION public.signoff_refuse_change();



CREATE TRIGGER signoff_log_keys_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.signoff_log_keys FOR EACH STATEMENT EXECUTE FUNCTION public.signoff_refuse_change();



CREATE TRIGGER signoff_payloads_append_only BEFORE UPDATE OR TRUNCATE ON public.signoff_payloads FOR EACH STATEMENT EXECUTE FUNCTION public.signoff_refuse_change();





