// Reproduces each trap of proto-loader that docs/writing-a-client.md warns of.
// Usage: node traps.js PROTO_DIR

'use strict';

const assert = require('node:assert/strict');
const { loadSync } = require('@grpc/proto-loader');

const load = (options) =>
  loadSync('baton/v1/baton.proto', { includeDirs: [process.argv[2]], ...options });
const bare = load({});
const names = { keepCase: true, longs: String, enums: String };
const lean = load(names);
const advised = load({ ...names, defaults: true, oneofs: true });

/** What one side reads of a message that the other has sent. */
function received(type, message, sender = lean, receiver = lean) {
  return receiver[`baton.v1.${type}`].deserialize(sender[`baton.v1.${type}`].serialize(message));
}

const key = Buffer.from('a');

// A string for bytes is base64.
assert.equal(received('GetRequest', { key: 'stock/42' }).key.toString('hex'), 'b2da1c93fe36');
assert.throws(() => received('GetRequest', { key: 'user:1' }), /invalid encoding/);

// Unknown names are dropped, and so are the .proto's own without keepCase.
assert.deepEqual(received('PutRequest', { idempotency_id: key, if_absent: true }, bare), {});
assert.deepEqual(received('PutRequest', { idempotencyId: key, ifAbsent: true }), {});
assert.deepEqual(received('GetRequest', { locking: 'WAIT' }), {});
assert.deepEqual(received('GetRequest', { locking: 'LOCKING_WAIT' }), { locking: 'LOCKING_WAIT' });
for (const type of ['Request', 'Operation']) {
  assert.deepEqual(received(type, { delete: { key } }, advised), { delete: { key } });
  assert.deepEqual(received(type, { delete_: { key } }, advised), {});
}

// A member of a oneof is chosen by giving it a message.
assert.deepEqual(received('Request', { commit: {} }), { commit: {} });
assert.deepEqual(received('Request', { commit: null }), {});
assert.deepEqual(received('Request', { operation: 'commit' }, advised), {});
assert.equal(received('Response', { done: {} }, lean, advised).result, 'done');

// Presence.
assert.equal(received('ApplyResponse', {}, lean, bare).succeeded, undefined);
assert.equal(received('ApplyResponse', {}, lean, bare).results, undefined);
assert.equal(received('ApplyResponse', {}, lean, advised).succeeded, false);
assert.equal(received('GetResponse', {}, lean, advised).value, undefined);
assert.equal(received('GetResponse', { value: Buffer.alloc(0) }, lean, advised).value.length, 0);
assert.equal(received('Error', { leader: '' }, lean, advised).leader, '');
assert.equal(received('GetResponse', {}, lean, advised).version, '0');
assert.deepEqual(received('PutRequest', { if_version: 0 }), { if_version: '0' });

// 64-bit numbers.
const sum = { value: '9007199254740993' };
assert.equal(received('AddResponse', sum, lean, bare).value.constructor.name, 'Long');
assert.equal(received('AddResponse', sum, lean, load({ longs: Number })).value, 9007199254740992);
assert.deepEqual(received('AddResponse', sum), sum);
assert.equal(received('AddRequest', { delta: `${2n ** 63n}` }).delta, `${-(2n ** 63n)}`);
assert.equal(received('AddRequest', { delta: 1.5 }).delta, '1');
assert.equal(received('AddRequest', { delta: 'abc' }).delta, '0');

console.log('done');
