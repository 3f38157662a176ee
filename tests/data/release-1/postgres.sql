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
CREATE SCHEMA sayso;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE sayso.audit (
    seq bigint NOT NULL,
    id text NOT NULL,
    "time" double precision NOT NULL,
    kind text NOT NULL,
    server text,
    tool text,
    args text,
    redacted integer NOT NULL,
    caller text,
    principal text,
    subagent text,
    outcome text,
    decision text,
    rule text,
    reason text,
    facts text,
    answer text,
    approver text,
    channel text,
    status text,
    micros bigint,
    hash text NOT NULL
);
CREATE TABLE sayso.baselines (
    server text NOT NULL,
    identity text NOT NULL,
    tool text NOT NULL,
    digest text NOT NULL
);
CREATE TABLE sayso.catalogs (
    server text NOT NULL,
    identity text NOT NULL,
    seen double precision NOT NULL,
    body text NOT NULL
);
CREATE TABLE sayso.chain (
    mark text NOT NULL,
    seq bigint NOT NULL,
    hash text NOT NULL
);
CREATE TABLE sayso.definitions (
    digest text NOT NULL,
    body text NOT NULL
);
CREATE TABLE sayso.formats (
    part text NOT NULL,
    format integer NOT NULL
);
CREATE TABLE sayso.grants (
    id text NOT NULL,
    scope text NOT NULL,
    server text NOT NULL,
    identity text NOT NULL,
    tool text NOT NULL,
    principal text,
    everyone integer NOT NULL,
    subagent text,
    session text,
    created double precision NOT NULL,
    expires double precision,
    uses_left bigint,
    approver text
);
CREATE TABLE sayso.journals (
    name text NOT NULL,
    indexed bigint NOT NULL
);
CREATE TABLE sayso.pins (
    grant_id text NOT NULL,
    tool text NOT NULL,
    digest text NOT NULL
);
CREATE TABLE sayso.questions (
    id text NOT NULL,
    key text NOT NULL,
    state text NOT NULL,
    created double precision NOT NULL,
    expires double precision NOT NULL,
    held_until double precision NOT NULL,
    form integer NOT NULL,
    server text NOT NULL,
    answer text,
    approver text,
    channel text,
    grant_id text,
    holder text,
    body text NOT NULL
);
CREATE TABLE sayso.tickets (
    digest text NOT NULL,
    binding text NOT NULL,
    expires double precision NOT NULL,
    body text NOT NULL
);
CREATE TABLE sayso.tokens (
    id text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    digest text NOT NULL,
    created double precision NOT NULL,
    expires double precision
);
INSERT INTO sayso.audit VALUES (1, '07235fa13161-0000000', 1798192919.9086833, 'call', 'tool', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '1ca18ba2d3a54964836b4e26c0a6821a83f84d1ac7d07058d2ff0fa5ba6e1818');
INSERT INTO sayso.audit VALUES (2, '07235fa13161-0000000', 1798192919.9086833, 'call', 'tool', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '71ac6ce259df0342f90e1f171053c0695e9ab533bd9eee5481cad64a0cf3f5bb');
INSERT INTO sayso.audit VALUES (3, '6cc54fdbd192a283', 1798192920.6021643, 'grant', 'tool', 'write', NULL, 0, NULL, NULL, NULL, NULL, NULL, 'grant:g70046043', 'scope: tool', NULL, NULL, 'user', 'cli', NULL, NULL, 'f2188e33604ceeaebb9ade3e9667fc8f638e5cc6adc7452544f5f91b3e0f8df7');
INSERT INTO sayso.audit VALUES (4, '6b260b45132d-0000000', 1798192921.01932, 'call', 'reads', 'read', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":true,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, 'efeb6f10d602a2292b4ff921b2aefc79fbfaafe3d267ca45a11fcab2fcc5e63f');
INSERT INTO sayso.audit VALUES (5, '6b260b45132d-0000000', 1798192921.01932, 'call', 'reads', 'read', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":true,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '7eac3c5c70046abd3c846f953f7fce20e194e8a31461013616297b01cb8d89b6');
INSERT INTO sayso.audit VALUES (6, 'b217ca929b1ea6b9', 1798192921.7631903, 'grant', 'reads', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 'grant:g00e2af1a', 'scope: reads', NULL, NULL, 'user', 'cli', NULL, NULL, '82214783c3185bd7649ddfdd1ed8915ae8ea1c98ffc1f0835538a325e957db8f');
INSERT INTO sayso.audit VALUES (7, 'd75ae3577532-0000000', 1798192922.2103684, 'call', 'server', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, 'a1859ed59cd9821b020aabd62194d35c69783f20068889af804c2337ef0da661');
INSERT INTO sayso.audit VALUES (8, 'd75ae3577532-0000000', 1798192922.2103684, 'call', 'server', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '988bc1b8c2dd49871be822aae6cb3b5874a6ca6ad194ac8952b58ffe9083e23b');
INSERT INTO sayso.audit VALUES (9, '280c4e6241a315be', 1798192923.1534824, 'grant', 'server', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 'grant:ge1dc1354', 'scope: server', NULL, NULL, 'user', 'cli', NULL, NULL, 'e8528bc5a3fcc82c01ce190698d4ec532b98b945f4e002a20014ef9fecd70cf4');
INSERT INTO sayso.audit VALUES (10, '0d78fd43c38a-0000000', 1798192923.7456443, 'call', 'counted', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '8ed84b4f5a28a2be2288627404b27d186972948cdc048d68bec7e9c9fa5d6b34');
INSERT INTO sayso.audit VALUES (11, '0d78fd43c38a-0000000', 1798192923.7456443, 'call', 'counted', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '549cd2c3569bffe2f95b0eff02fac748933141ab8b73176ac5d5ae9ca8a43b47');
INSERT INTO sayso.audit VALUES (12, 'ed5015bd7d79aba7', 1798192924.722885, 'grant', 'counted', 'write', NULL, 0, NULL, NULL, NULL, NULL, NULL, 'grant:gf6134376', 'scope: tool', NULL, NULL, 'user', 'cli', NULL, NULL, '89914e539665914d61fe10bfb9dd783aba6376df572f9bef48eaa4abb0477a0d');
INSERT INTO sayso.audit VALUES (13, '7100549ece5e-0000000', 1798192925.6296136, 'call', 'timed', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '4047c1763bb08b4275a1c68ac948f9e49882553325c4118340c56b730c799b9f');
INSERT INTO sayso.audit VALUES (14, '7100549ece5e-0000000', 1798192925.6296136, 'call', 'timed', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, 'f28e2d636526a6c8006e9a2a628068614b97d9bb8dcaa87f8c538b9334f4e8fe');
INSERT INTO sayso.audit VALUES (15, '2ff661f51da2215e', 1798192926.6995816, 'grant', 'timed', 'write', NULL, 0, NULL, NULL, NULL, NULL, NULL, 'grant:gecba405a', 'scope: tool', NULL, NULL, 'user', 'cli', NULL, NULL, 'f68e8259ff623743dba5ed66cb31e09310a58f7c514f74b0e0a1016da5e60587');
INSERT INTO sayso.audit VALUES (16, '4b02e259d64e-0000000', 1798192927.5800996, 'call', 'expired', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, 'f7c3f7f5c6cd6ba0800c9483bd3cfebc0e169e9cd0393d2eab31b629e648ce5f');
INSERT INTO sayso.audit VALUES (17, '4b02e259d64e-0000000', 1798192927.5800996, 'call', 'expired', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, 'caeb34b1cba5bd8caf7ca812ca6d0eecf09057e62cd9ff72bf7dff9e8109db2b');
INSERT INTO sayso.audit VALUES (18, 'da1b9bedacee56bf', 1798192928.8132231, 'grant', 'expired', 'write', NULL, 0, NULL, NULL, NULL, NULL, NULL, 'grant:gcf77fe6c', 'scope: tool', NULL, NULL, 'user', 'cli', NULL, NULL, 'f2827f8511f9037c33d1f33730a052711ba5eb3d34f5ba240ca84f33e63200d0');
INSERT INTO sayso.audit VALUES (19, 'f2f9c0bfc494-0000000', 1798192929.4053314, 'call', 'revoked', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '8b7aba0b6f0ec3476dea7e656db0623f621635215af28ebb52fb3ec0e8f8a9e8');
INSERT INTO sayso.audit VALUES (20, 'f2f9c0bfc494-0000000', 1798192929.4053314, 'call', 'revoked', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '8c600e4c8229f794124e736952b1f3ca54b167a38a6f930dbfac050db21eb5e2');
INSERT INTO sayso.audit VALUES (21, 'd89367e353464e67', 1798192930.6655626, 'grant', 'revoked', 'write', NULL, 0, NULL, NULL, NULL, NULL, NULL, 'grant:gdf1bf2dc', 'scope: tool', NULL, NULL, 'user', 'cli', NULL, NULL, '12a50aa5b8df81a2d26fc89642e3677144dc7f3490468d0d39541600d0f93372');
INSERT INTO sayso.audit VALUES (22, 'cee84a5ce47e-0000000', 1798192931.5086114, 'call', 'session', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '3027097b9a15c0c026457c3b26af6dfe93b0868b8aa3d33c32cbc808474230a2');
INSERT INTO sayso.audit VALUES (23, 'cee84a5ce47e-0000000', 1798192931.5086114, 'call', 'session', 'write', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '15e9363e6cdbcbf9fbb9685e0f36b990b5a564c9059010fa0df4743bee24a9ef');
INSERT INTO sayso.audit VALUES (24, '59b93d837f332d92', 1798192932.4892702, 'grant', 'session', 'write', NULL, 0, NULL, NULL, NULL, NULL, NULL, 'grant:g9d4c4864', 'scope: session', NULL, NULL, 'user', 'cli', NULL, NULL, '0261b564f5ec5a5251d766d96a68481cc8d4256299d08d011bb618b1d7021ff8');
INSERT INTO sayso.audit VALUES (25, '701e44fec8d0aa75', 1798192933.350392, 'revoke', 'revoked', 'write', NULL, 0, NULL, NULL, NULL, NULL, NULL, 'grant:gdf1bf2dc', 'scope: tool', NULL, NULL, 'user', 'cli', NULL, NULL, '5642073023f7766f7a5aa9d8a1d1a1564ba5cfb256dab17c4adf34a898cd1d0a');
INSERT INTO sayso.audit VALUES (26, '0aefbff6aef3fb6c', 1798192933.765238, 'token', NULL, NULL, NULL, 0, NULL, 'ci', NULL, NULL, NULL, NULL, 'created the caller token t21246223 of ci', NULL, NULL, 'user', 'cli', NULL, NULL, '1c8f683dc9be4d01dafcbbf2312c9f8ca3a570f38cfd0d85a90ad45b6f491cc4');
INSERT INTO sayso.audit VALUES (27, '7d4febbe84e538ba', 1798192934.3016438, 'token', NULL, NULL, NULL, 0, NULL, 'nightly', NULL, NULL, NULL, NULL, 'created the caller token t429124aa of nightly', NULL, NULL, 'user', 'cli', NULL, NULL, '76643e0c967d6b494700f7949e885315a4b79d8f3940250368d305d0115a37f7');
INSERT INTO sayso.audit VALUES (28, '62221b13b4e3679c', 1798192934.795735, 'token', NULL, NULL, NULL, 0, NULL, 'gone', NULL, NULL, NULL, NULL, 'created the caller token tc6a7cad3 of gone', NULL, NULL, 'user', 'cli', NULL, NULL, '6b72d8d1a7fc65c65b0c8421849886a6c559271cf3f43e038ecae904d0ba5dfc');
INSERT INTO sayso.audit VALUES (29, '52eb801b4dc63d9e', 1798192935.277362, 'token', NULL, NULL, NULL, 0, NULL, 'oncall', NULL, NULL, NULL, NULL, 'created the approver token t04ca05e5 of oncall', NULL, NULL, 'user', 'cli', NULL, NULL, '9394294ad3f69c43dc5ba55295c74e8913ff61cb0d4ffd86830ea904d5c2189b');
INSERT INTO sayso.audit VALUES (30, '5fecceb7e1e8c03c', 1798192935.678952, 'token', NULL, NULL, NULL, 0, NULL, 'gone', NULL, NULL, NULL, NULL, 'revoked the caller token tc6a7cad3 of gone', NULL, NULL, 'user', 'cli', NULL, NULL, '9da0ca5b638e9a5eae962e7ea8fe168de51f0a9bfcde1e9b6da7704ea2f87fcb');
INSERT INTO sayso.audit VALUES (31, 'a9d93b877d34-0000000', 1798192936.1559782, 'call', 'shared', 'write', '{}', 0, 'test-client', 'ci', NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, 'f9d0f26096640c5b273b907c16da9bae246ab41cb812679df87ff6747b0d9f70');
INSERT INTO sayso.audit VALUES (32, 'a9d93b877d34-0000000', 1798192936.1559782, 'call', 'shared', 'write', '{}', 0, 'test-client', 'ci', NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, 'f582646d260210f9d80e1c0bdf60d7795f666c64994bdad027bd9df27f810626');
INSERT INTO sayso.audit VALUES (33, '4c7e0e591d345029', 1798192936.9663582, 'grant', 'shared', 'write', NULL, 0, NULL, 'ci', NULL, NULL, NULL, 'grant:g83f41230', 'scope: tool', NULL, NULL, 'user', 'cli', NULL, NULL, 'c31620b1528d3c41e8d365831ed0a766fb1e829e0967d04431f59e3ef06408b1');
INSERT INTO sayso.audit VALUES (34, 'a9d93b877d34-0000001', 1798192937.0750191, 'call', 'shared', 'peek', '{}', 0, 'test-client', 'ci', NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":true,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '73971ab64e21eb437c03532435d9bc3a6f375a9a6fe2d5821ff405c28dc1e7c7');
INSERT INTO sayso.audit VALUES (35, 'a9d93b877d34-0000001', 1798192937.0750191, 'call', 'shared', 'peek', '{}', 0, 'test-client', 'ci', NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":true,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '55e8f5a6899c848597f36ac600381db7156ca6d597de2b494b15f4caeaec31ce');
INSERT INTO sayso.audit VALUES (36, '7b1aa5f9b4feaf5f', 1798192938.029584, 'grant', 'shared', 'peek', NULL, 0, NULL, 'ci', NULL, NULL, NULL, 'grant:g3db24f84', 'scope: tool', NULL, NULL, 'user', 'cli', NULL, NULL, '70e18f35dbd5ccebf9b19f84d34ec4594814e339b563d9eed3d66757d9f0c2be');
INSERT INTO sayso.audit VALUES (37, 'c5c882611648-0000000', 1798192938.7692826, 'call', 'asked', 'write', '{"path":"notes.md","password":"[redacted]"}', 1, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '3964b7d9208d2426d0279c491e52a5cf8e13a0d34060b3176b632577cfa6fd08');
INSERT INTO sayso.audit VALUES (38, 'c5c882611648-0000000', 1798192938.7692826, 'call', 'asked', 'write', '{"path":"notes.md","password":"[redacted]"}', 1, 'test-client', NULL, NULL, 'allowed', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', 'once', 'test-client', 'form', NULL, NULL, 'c0596924a40f5620fb09e2c1f86bbca11a941cb6b484504305304ad4933a1791');
INSERT INTO sayso.audit VALUES (39, 'c5c882611648-0000000', 1798192938.7692826, 'call', 'asked', 'write', '{"path":"notes.md","password":"[redacted]"}', 1, 'test-client', NULL, NULL, 'allowed', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', 'once', 'test-client', 'form', 'ok', 5525, '585a4bed2e269a87b89d0dd27223f0973b5fa537dd32bf7804091612b5e49380');
INSERT INTO sayso.audit VALUES (40, 'c5c882611648-0000001', 1798192938.8370628, 'call', 'asked', 'write', '{"path":"notes.md","password":"[redacted]"}', 1, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '3c577b61888de9d0288e626c79758fa2a37903133516ce6992ef5246008daa6c');
INSERT INTO sayso.audit VALUES (41, 'c5c882611648-0000001', 1798192938.8370628, 'call', 'asked', 'write', '{"path":"notes.md","password":"[redacted]"}', 1, 'test-client', NULL, NULL, 'allowed', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', 'once', 'test-client', 'form', NULL, NULL, '64defd0c88f1cd67ddf8323c313006a215255448a098213fb4dc067ad3047614');
INSERT INTO sayso.audit VALUES (42, 'c5c882611648-0000001', 1798192938.8370628, 'call', 'asked', 'write', '{"path":"notes.md","password":"[redacted]"}', 1, 'test-client', NULL, NULL, 'allowed', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', 'once', 'test-client', 'form', 'ok', 1252, '0e5ebe9f39644f7ac0022b33fc6aa27617d62f9589e332f365b7ffc00476bc22');
INSERT INTO sayso.audit VALUES (43, 'c5c882611648-0000002', 1798192938.8543458, 'call', 'asked', 'write', '{"path":"notes.md","password":"[redacted]"}', 1, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '6972e4cecbd36b9f846dfad10d7cb8a58ce5e2bf971a0b64d7d8cab36cd44754');
INSERT INTO sayso.audit VALUES (44, 'c5c882611648-0000002', 1798192938.8543458, 'call', 'asked', 'write', '{"path":"notes.md","password":"[redacted]"}', 1, 'test-client', NULL, NULL, 'allowed', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', 'once', 'test-client', 'form', NULL, NULL, 'b8a4ccef00c01a156dcd1ec4ca855eb5db10f876931edccd2b19cc759af08b7c');
INSERT INTO sayso.audit VALUES (45, 'c5c882611648-0000002', 1798192938.8543458, 'call', 'asked', 'write', '{"path":"notes.md","password":"[redacted]"}', 1, 'test-client', NULL, NULL, 'allowed', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', 'once', 'test-client', 'form', 'ok', 1360, '87ad420733ff3c74acb71c4aed113c0d593c439d6c2aabc60669d770f24ae0ca');
INSERT INTO sayso.audit VALUES (46, 'c5c882611648-0000003', 1798192938.8729136, 'call', 'asked', 'delete', '{}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project"}', NULL, NULL, NULL, NULL, NULL, '29fba3fd07a82e709ce828e7abdea606573d14a20a1867f72ad6d05cd6c687ef');
INSERT INTO sayso.audit VALUES (47, 'c5c882611648-0000003', 1798192938.8729136, 'call', 'asked', 'delete', '{}', 0, 'test-client', NULL, NULL, 'denied', 'ask_user', NULL, 'The user declined it. Do not try it again, or another way, unless they ask.', '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/srv/team/project"}', 'deny', 'test-client', 'form', NULL, NULL, '3b1c5edfb5adc67869cb6a6659967a4173bfd0c7f15fa3293a3efda4e38d067e');
INSERT INTO sayso.audit VALUES (48, '02b9b1f074d2-0000000', 1798192939.3350573, 'call', 'open', 'write', '{"path":"é.md"}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '08a48c0a6bf49cc117f172ea6ff70374b78dba76f48e722825b8a152df5538ea');
INSERT INTO sayso.audit VALUES (49, '02b9b1f074d2-0000000', 1798192939.3350573, 'call', 'open', 'write', '{"path":"é.md"}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/","annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '98a10bf60741f19ee6f79659a9fca075455be8f4e0b2a9b2a2ee5eb51f270579');
INSERT INTO sayso.audit VALUES (50, '02b9b1f074d2-0000001', 1798192939.3684056, 'call', 'open', 'delete', '{"path":"é.md"}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/"}', NULL, NULL, NULL, NULL, NULL, '79ebc8c585bebbc37d08f547cd1603dbbe0ded3360a4f1ec94a268fe8b8c75bd');
INSERT INTO sayso.audit VALUES (51, '02b9b1f074d2-0000001', 1798192939.3684056, 'call', 'open', 'delete', '{"path":"é.md"}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/"}', NULL, NULL, NULL, NULL, NULL, '819b74edbfad1690f80de1f6777d2e492b63ba2b9d80131d667d7b4f77e7fa7a');
INSERT INTO sayso.audit VALUES (52, '02b9b1f074d2-0000002', 1798192939.3769274, 'call', 'open', 'read', '{"path":"é.md"}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/","annotations":{"readOnlyHint":true,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '09871a0d0a6e20d6004be6ff6707c65bbbf4aed0ad12112b97e8fa6656e0e003');
INSERT INTO sayso.audit VALUES (53, '02b9b1f074d2-0000002', 1798192939.3769274, 'call', 'open', 'read', '{"path":"é.md"}', 0, 'test-client', NULL, NULL, 'pending', 'ask_user', NULL, NULL, '{"mode":"default","interactive":true,"trust_annotations":false,"folder":"undecided","trust":false,"workspace":"/","annotations":{"readOnlyHint":true,"openWorldHint":false}}', NULL, NULL, NULL, NULL, NULL, '16548a995addb698aa1f2111aa94b001025fcbb5dffd143ae4991eff9f5f8917');
INSERT INTO sayso.baselines VALUES ('tool', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('tool', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('tool', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('tool', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('asked', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('reads', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('reads', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('reads', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('reads', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('server', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('server', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('server', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('server', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('counted', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('counted', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('counted', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('counted', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('timed', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('timed', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('timed', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('timed', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('expired', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('expired', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('expired', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('expired', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('revoked', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('revoked', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('revoked', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('revoked', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('session', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('session', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('session', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('session', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('shared', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('shared', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.baselines VALUES ('shared', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('shared', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('asked', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('asked', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('asked', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('open', 'b3ad0fc30694db28895547d97a966bdd', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.baselines VALUES ('open', 'b3ad0fc30694db28895547d97a966bdd', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.baselines VALUES ('open', 'b3ad0fc30694db28895547d97a966bdd', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.baselines VALUES ('open', 'b3ad0fc30694db28895547d97a966bdd', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.catalogs VALUES ('tool', 'b3ad0fc30694db28895547d97a966bdd', 1798192919.9216533, '{"server":"tool","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('reads', 'b3ad0fc30694db28895547d97a966bdd', 1798192921.040085, '{"server":"reads","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('server', 'b3ad0fc30694db28895547d97a966bdd', 1798192922.2227843, '{"server":"server","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('counted', 'b3ad0fc30694db28895547d97a966bdd', 1798192923.7685065, '{"server":"counted","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('timed', 'b3ad0fc30694db28895547d97a966bdd', 1798192925.6598601, '{"server":"timed","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('expired', 'b3ad0fc30694db28895547d97a966bdd', 1798192927.6148164, '{"server":"expired","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('revoked', 'b3ad0fc30694db28895547d97a966bdd', 1798192929.4330885, '{"server":"revoked","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('session', 'b3ad0fc30694db28895547d97a966bdd', 1798192931.5291529, '{"server":"session","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('shared', 'b3ad0fc30694db28895547d97a966bdd', 1798192936.163847, '{"server":"shared","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('asked', 'b3ad0fc30694db28895547d97a966bdd', 1798192938.8002696, '{"server":"asked","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.catalogs VALUES ('open', 'b3ad0fc30694db28895547d97a966bdd', 1798192939.3582788, '{"server":"open","identity":"b3ad0fc30694db28895547d97a966bdd","hello":{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}},"instructions":"","serverInfo":{"name":"mock","version":"1"}},"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}},{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}},{"name":"delete","inputSchema":{"type":"object"}}],"trust_annotations":false,"trust":false,"overrides":{}}');
INSERT INTO sayso.chain VALUES ('start', 0, '');
INSERT INTO sayso.chain VALUES ('head', 53, '16548a995addb698aa1f2111aa94b001025fcbb5dffd143ae4991eff9f5f8917');
INSERT INTO sayso.definitions VALUES ('ac9a1d72ce22d4379b7e970702a067fd', '{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}}');
INSERT INTO sayso.definitions VALUES ('3db24041291d28489d5ef3e85e7a5a96', '{"name":"peek","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}}');
INSERT INTO sayso.definitions VALUES ('24a5567f7a2b505f0a26d12a7f2317f4', '{"name":"write","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false,"destructiveHint":false,"openWorldHint":false}}');
INSERT INTO sayso.definitions VALUES ('dc811384ff76ee8430eb8f52505ddfa7', '{"name":"delete","inputSchema":{"type":"object"}}');
INSERT INTO sayso.definitions VALUES ('321437a125b0d23dbb4d743771b9b321', '{"read":["ac9a1d72ce22d4379b7e970702a067fd",true],"peek":["3db24041291d28489d5ef3e85e7a5a96",true],"write":["24a5567f7a2b505f0a26d12a7f2317f4",false],"delete":["dc811384ff76ee8430eb8f52505ddfa7",false]}');
INSERT INTO sayso.formats VALUES ('state', 1);
INSERT INTO sayso.formats VALUES ('audit', 1);
INSERT INTO sayso.grants VALUES ('g70046043', 'tool', 'tool', 'b3ad0fc30694db28895547d97a966bdd', 'write', NULL, 0, NULL, NULL, 1798192920.602128, NULL, NULL, 'user');
INSERT INTO sayso.grants VALUES ('g00e2af1a', 'reads', 'reads', 'b3ad0fc30694db28895547d97a966bdd', '', NULL, 0, NULL, NULL, 1798192921.763136, NULL, NULL, 'user');
INSERT INTO sayso.grants VALUES ('ge1dc1354', 'server', 'server', 'b3ad0fc30694db28895547d97a966bdd', '', NULL, 0, NULL, NULL, 1798192923.1534111, NULL, NULL, 'user');
INSERT INTO sayso.grants VALUES ('gf6134376', 'tool', 'counted', 'b3ad0fc30694db28895547d97a966bdd', 'write', NULL, 0, NULL, NULL, 1798192924.7228394, NULL, 2, 'user');
INSERT INTO sayso.grants VALUES ('gecba405a', 'tool', 'timed', 'b3ad0fc30694db28895547d97a966bdd', 'write', NULL, 0, NULL, NULL, 1798192926.6995397, 4943152926.699539, NULL, 'user');
INSERT INTO sayso.grants VALUES ('g9d4c4864', 'session', 'session', 'b3ad0fc30694db28895547d97a966bdd', 'write', NULL, 0, NULL, '522a2e6cc77e09b4-7014e7f8829d6694', 1798192932.4892383, 1798279332.4892383, NULL, 'user');
INSERT INTO sayso.grants VALUES ('g83f41230', 'tool', 'shared', 'b3ad0fc30694db28895547d97a966bdd', 'write', 'ci', 0, NULL, NULL, 1798192936.9662988, NULL, NULL, 'user');
INSERT INTO sayso.grants VALUES ('g3db24f84', 'tool', 'shared', 'b3ad0fc30694db28895547d97a966bdd', 'peek', 'ci', 1, NULL, NULL, 1798192938.0295432, NULL, NULL, 'user');
INSERT INTO sayso.pins VALUES ('g70046043', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.pins VALUES ('g00e2af1a', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.pins VALUES ('g00e2af1a', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.pins VALUES ('ge1dc1354', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.pins VALUES ('ge1dc1354', 'read', 'ac9a1d72ce22d4379b7e970702a067fd');
INSERT INTO sayso.pins VALUES ('ge1dc1354', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.pins VALUES ('ge1dc1354', 'delete', 'dc811384ff76ee8430eb8f52505ddfa7');
INSERT INTO sayso.pins VALUES ('gf6134376', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.pins VALUES ('gecba405a', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.pins VALUES ('g9d4c4864', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.pins VALUES ('g83f41230', 'write', '24a5567f7a2b505f0a26d12a7f2317f4');
INSERT INTO sayso.pins VALUES ('g3db24f84', 'peek', '3db24041291d28489d5ef3e85e7a5a96');
INSERT INTO sayso.questions VALUES ('54996ece', 'fa02881ca6f472bda1be98c603127f51', 'released', 1798192923.772026, 1798193523.772026, 0, 0, 'counted', 'always_tool', 'user', 'cli', 'gf6134376', '08835ec82877fb51', '{"server":"counted","tool":"write","args":{},"title":null,"effect":"write","open_world":false,"believed":false,"read_only":false,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_server"],"lift":2,"caller":"test-client","principal":null,"subagent":null,"session":"08835ec82877fb51-cdba897e8bfe2097","workspace":"/srv/team/project","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"24a5567f7a2b505f0a26d12a7f2317f4","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('4fbbb6ac', 'a15eecd5dfea77b6bd3e7d97557df1f8', 'released', 1798192919.931072, 1798193519.931072, 0, 0, 'tool', 'always_tool', 'user', 'cli', 'g70046043', 'cb8f6b5439b0d5f2', '{"server":"tool","tool":"write","args":{},"title":null,"effect":"write","open_world":false,"believed":false,"read_only":false,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_server"],"lift":2,"caller":"test-client","principal":null,"subagent":null,"session":"cb8f6b5439b0d5f2-6bb8cf51ddd8edec","workspace":"/srv/team/project","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"24a5567f7a2b505f0a26d12a7f2317f4","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('420c6af5', '4ae215aaa7b2d1858ccebd9e603d4fe6', 'released', 1798192921.0431492, 1798193521.0431492, 0, 0, 'reads', 'always_reads', 'user', 'cli', 'g00e2af1a', '375f57cb5fceab3d', '{"server":"reads","tool":"read","args":{},"title":null,"effect":"read","open_world":false,"believed":false,"read_only":true,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_reads","always_server"],"lift":2,"caller":"test-client","principal":null,"subagent":null,"session":"375f57cb5fceab3d-305fe2dcb49cd7e4","workspace":"/srv/team/project","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"ac9a1d72ce22d4379b7e970702a067fd","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('fb53d7e7', '3ba80f8edfa66b9c72d8ae1c39ef39a9', 'released', 1798192922.2314787, 1798193522.2314787, 0, 0, 'server', 'always_server', 'user', 'cli', 'ge1dc1354', '25dd0b52b2380ce9', '{"server":"server","tool":"write","args":{},"title":null,"effect":"write","open_world":false,"believed":false,"read_only":false,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_server"],"lift":2,"caller":"test-client","principal":null,"subagent":null,"session":"25dd0b52b2380ce9-a1e8a9aed4fb08db","workspace":"/srv/team/project","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"24a5567f7a2b505f0a26d12a7f2317f4","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('bf402b1f', '3cf56ce709eb6dd554081cb47d4cb1ac', 'released', 1798192925.6661816, 1798193525.6661816, 0, 0, 'timed', 'always_tool', 'user', 'cli', 'gecba405a', '1fd9ea7612a441f9', '{"server":"timed","tool":"write","args":{},"title":null,"effect":"write","open_world":false,"believed":false,"read_only":false,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_server"],"lift":2,"caller":"test-client","principal":null,"subagent":null,"session":"1fd9ea7612a441f9-fb34c7e14d83946d","workspace":"/srv/team/project","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"24a5567f7a2b505f0a26d12a7f2317f4","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('0b0d8668', '0284244a815401b0d5779b1762880557', 'released', 1798192931.540806, 1798193531.540806, 0, 0, 'session', 'session', 'user', 'cli', 'g9d4c4864', '522a2e6cc77e09b4', '{"server":"session","tool":"write","args":{},"title":null,"effect":"write","open_world":false,"believed":false,"read_only":false,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_server"],"lift":2,"caller":"test-client","principal":null,"subagent":null,"session":"522a2e6cc77e09b4-7014e7f8829d6694","workspace":"/srv/team/project","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"24a5567f7a2b505f0a26d12a7f2317f4","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('e6cc6d43', '5c15c04fc7c4c3424feccc0e14f802cc', 'released', 1798192936.1811223, 1798193536.1811223, 0, 0, 'shared', 'always_tool', 'user', 'cli', 'g83f41230', '218c8691c593a94a', '{"server":"shared","tool":"write","args":{},"title":null,"effect":"write","open_world":false,"believed":false,"read_only":false,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_server"],"lift":2,"caller":"test-client","principal":"ci","subagent":null,"session":"218c8691c593a94a-9ca3c28cd02d2176","workspace":"/srv/team/project","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"24a5567f7a2b505f0a26d12a7f2317f4","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('ed9fdeea', 'd22e13dcd602e82a8525a32142b2b2a2', 'released', 1798192937.0791767, 1798193537.0791767, 0, 0, 'shared', 'always_tool', 'user', 'cli', 'g3db24f84', '218c8691c593a94a', '{"server":"shared","tool":"peek","args":{},"title":null,"effect":"read","open_world":false,"believed":false,"read_only":true,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_reads","always_server"],"lift":2,"caller":"test-client","principal":"ci","subagent":null,"session":"218c8691c593a94a-ad5d1baaa788ec25","workspace":"/srv/team/project","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"3db24041291d28489d5ef3e85e7a5a96","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('4f3d1a7c', 'f9dc702b4fc23e3f6110f4e06ddaca5e', 'open', 1798192939.3613455, 1798193539.3613455, 0, 0, 'open', NULL, NULL, NULL, NULL, 'a9ec80892c71aee8', '{"server":"open","tool":"write","args":{"path":"é.md"},"title":null,"effect":"write","open_world":false,"believed":false,"read_only":false,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_server"],"lift":2,"caller":"test-client","principal":null,"subagent":null,"session":"a9ec80892c71aee8-1ac61e990088f114","workspace":"/","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"24a5567f7a2b505f0a26d12a7f2317f4","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('d87ca29b', '355e8ad08d15d4951a94d88cf9ff896b', 'open', 1798192939.3717542, 1798193539.3717542, 0, 0, 'open', NULL, NULL, NULL, NULL, 'a9ec80892c71aee8', '{"server":"open","tool":"delete","args":{"path":"é.md"},"title":null,"effect":"destructive","open_world":true,"believed":false,"read_only":false,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_server"],"lift":2,"caller":"test-client","principal":null,"subagent":null,"session":"a9ec80892c71aee8-1ac61e990088f114","workspace":"/","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"dc811384ff76ee8430eb8f52505ddfa7","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.questions VALUES ('492f32b1', '0c180f39a4093b9cdb54b38d2c0a6e8f', 'open', 1798192939.3803282, 1798193539.3803282, 0, 0, 'open', NULL, NULL, NULL, NULL, 'a9ec80892c71aee8', '{"server":"open","tool":"read","args":{"path":"é.md"},"title":null,"effect":"read","open_world":false,"believed":false,"read_only":true,"rule":null,"reason":"No rule allows this call.","change":null,"offers":["deny","once","session","always_tool","always_reads","always_server"],"lift":2,"caller":"test-client","principal":null,"subagent":null,"session":"a9ec80892c71aee8-1ac61e990088f114","workspace":"/","identity":"b3ad0fc30694db28895547d97a966bdd","digest":"ac9a1d72ce22d4379b7e970702a067fd","catalog":"321437a125b0d23dbb4d743771b9b321"}');
INSERT INTO sayso.tokens VALUES ('t21246223', 'ci', 'caller', 'c5fe08fd84956e75e3f475ccad8707b2ee6fb77e89a6215af75871a63754da82', 1798192933.7623618, NULL);
INSERT INTO sayso.tokens VALUES ('t429124aa', 'nightly', 'caller', 'd69d45974a58d73509de9dbbddbd7e6841e6219664c75742fea3459877ab0209', 1798192934.2990713, NULL);
INSERT INTO sayso.tokens VALUES ('t04ca05e5', 'oncall', 'approver', 'a563cb66785baf1f53753494c016ce4bf7af8a7bbd8a56ec54911a5392493686', 1798192935.2424684, NULL);
INSERT INTO sayso.tokens VALUES ('tc6a7cad3', 'gone', 'caller', 'e0bf6c4b5c058c28d14ad548c46e9b5c96ae155975dffa794b7ddafbab92b2d0', 1798192934.7929046, 0);
ALTER TABLE ONLY sayso.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY sayso.baselines
    ADD CONSTRAINT baselines_pkey PRIMARY KEY (server, identity, tool);
ALTER TABLE ONLY sayso.catalogs
    ADD CONSTRAINT catalogs_pkey PRIMARY KEY (server, identity);
ALTER TABLE ONLY sayso.chain
    ADD CONSTRAINT chain_pkey PRIMARY KEY (mark);
ALTER TABLE ONLY sayso.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY sayso.formats
    ADD CONSTRAINT formats_pkey PRIMARY KEY (part);
ALTER TABLE ONLY sayso.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sayso.journals
    ADD CONSTRAINT journals_pkey PRIMARY KEY (name);
ALTER TABLE ONLY sayso.pins
    ADD CONSTRAINT pins_pkey PRIMARY KEY (grant_id, tool);
ALTER TABLE ONLY sayso.questions
    ADD CONSTRAINT questions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sayso.tickets
    ADD CONSTRAINT tickets_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY sayso.tokens
    ADD CONSTRAINT tokens_digest_key UNIQUE (digest);
ALTER TABLE ONLY sayso.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
CREATE INDEX audit_by_id ON sayso.audit USING btree (id, seq);
CREATE INDEX audit_by_principal ON sayso.audit USING btree (principal, "time") WHERE (principal IS NOT NULL);
CREATE INDEX audit_by_server ON sayso.audit USING btree (server, "time");
CREATE INDEX audit_by_time ON sayso.audit USING btree ("time");
CREATE INDEX audit_by_tool ON sayso.audit USING btree (tool, "time");
CREATE INDEX audit_events ON sayso.audit USING btree ("time") WHERE (kind <> 'call'::text);
CREATE INDEX audit_stopped ON sayso.audit USING btree (outcome, "time") WHERE (outcome <> 'allowed'::text);
CREATE INDEX grants_by_tool ON sayso.grants USING btree (server, tool);
CREATE INDEX questions_by_expiry ON sayso.questions USING btree (expires);
CREATE INDEX questions_by_key ON sayso.questions USING btree (key);
CREATE INDEX questions_by_state ON sayso.questions USING btree (state, server);
CREATE INDEX tickets_by_expiry ON sayso.tickets USING btree (expires);
