// The clients' side of test_wallet.py. Usage: node scenes.js SCENE ADDRESS
//
// The example's dist/ and node_modules/ must be on NODE_PATH.

'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');

const { status } = require('@grpc/grpc-js');
const { Baton, rpc } = require('baton');
const { Wallet } = require('wallet');

const [scene, address] = process.argv.slice(2);
const db = new Baton(address);
const wallet = new Wallet(db, 'example/');

const bytes = (text) => Buffer.from(text, 'latin1');
const failure = (name) => ({ code: `ERROR_CODE_${name}` });
const pay = (amount) => ({ from: 'ada', to: 'bob', amount });

/** Waits for the test to do its part. */
async function cue() {
  console.log('ready');
  await once(process.stdin.resume(), 'data');
}

const scenes = {
  async repeats() {
    assert.equal(await wallet.deposit(bytes('d'), { to: 'ada', amount: 10n }), 10n);
    assert.equal(await wallet.receipt(bytes('t')), undefined);
    const [made, refused] = [{ accepted: true, balance: 3n }, { accepted: false, balance: 3n }];
    assert.deepEqual(await wallet.transfer(bytes('t'), pay(7n)), made);
    assert.deepEqual(await wallet.transfer(bytes('r'), pay(7n)), refused);

    await wallet.deposit(bytes('more'), { to: 'ada', amount: 100n });
    assert.equal(await wallet.deposit(bytes('d'), { to: 'ada', amount: 10n }), 10n);
    assert.deepEqual(await wallet.transfer(bytes('t'), pay(7n)), made);
    assert.deepEqual(await wallet.transfer(bytes('r'), pay(7n)), refused);
    assert.deepEqual(await wallet.receipt(bytes('r')), refused);
    assert.deepEqual(await wallet.balances(['ada', 'bob', 'nobody']), [103n, 7n, 0n]);
    assert.equal(await wallet.journalLength(), 3);
  },

  async bad_payments() {
    await wallet.deposit(bytes('d'), { to: 'ada', amount: 10n });
    await wallet.transfer(bytes('t'), pay(1n));
    const reused = failure('INVALID_ARGUMENT');
    await assert.rejects(wallet.transfer(bytes('t'), pay(2n)), reused);
    await assert.rejects(wallet.transfer(bytes('d'), pay(1n)), reused);
    await assert.rejects(wallet.deposit(bytes('d'), { to: 'ada', amount: 11n }), reused);
    for (const payment of [pay(0n), pay(-1n), pay(2n ** 63n), { ...pay(1n), to: 'ada' }]) {
      await assert.rejects(wallet.transfer(bytes('u'), payment), RangeError);
    }
    assert.deepEqual(await wallet.balances(['ada', 'bob']), [9n, 1n]);
  },

  async numbers_beyond_doubles() {
    const most = 2n ** 63n - 1n;
    assert.equal(await wallet.deposit(bytes('d'), { to: 'ada', amount: most }), most);
    const overflow = wallet.deposit(bytes('e'), { to: 'ada', amount: 1n });
    await assert.rejects(overflow, failure('OUT_OF_RANGE'));
    await wallet.transfer(bytes('t'), pay(most - 2n));
    assert.deepEqual(await wallet.balances(['ada', 'bob']), [2n, most - 2n]);
  },

  async bytes_that_are_not_utf8() {
    const key = bytes('example/\xff\x00\xc3(');
    const value = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    const begin = { idempotency_id: key, idempotency: { fingerprint: value } };
    const writes = { operations: [{ put: { key, value } }], result: value };
    await db.transact(begin, async () => writes);

    assert.deepEqual((await db.transact(begin, assert.fail)).result, value);
    assert.deepEqual((await db.read(rpc.LookUpId, { idempotency_id: key })).result, value);
    assert.deepEqual((await db.read(rpc.MGet, { keys: [key] })).entries[0].value, value);
    assert.deepEqual((await db.scan({ range: { prefix: bytes('example/\xff') } }))[0].key, key);
    const { detail } = await db.write(rpc.Put, { key, if_absent: true }).catch((error) => error);
    assert.deepEqual([detail.keys, detail.current.value], [[key], value]);
  },

  async the_retry_token_locks_the_key() {
    const key = bytes('example/hot');
    let tries = 0;
    await db.transact({}, async (ask) => {
      await ask({ get: { key } });
      if (++tries === 1) {
        await db.write(rpc.Put, { key });
      } else {
        const rival = db.transact({}, (ask) => ask({ get: { key, locking: 'LOCKING_NOWAIT' } }));
        await assert.rejects(rival, failure('LOCK_BUSY'));
      }
      return { operations: [{ put: { key } }] };
    });
    assert.equal(tries, 2);
  },

  async a_deadline_ends_a_wait_for_a_lock_without_doubt() {
    const key = bytes('example/held');
    const hasty = new Baton(address, 2000);
    await db.transact({ lock_keys: [key] }, async () => {
      await assert.rejects(hasty.write(rpc.Put, { key }), failure('LOCK_TIMEOUT'));
      return {};
    });
    hasty.close();
  },

  async a_body_that_throws_frees_its_locks() {
    const key = bytes('example/held');
    await assert.rejects(db.transact({ lock_keys: [key] }, assert.fail), assert.AssertionError);
    await db.write(rpc.Put, { key });
  },

  async mistakes_are_not_repeated() {
    const [unencodable, get] = [{ code: status.INTERNAL }, { key: 'user:1' }];
    await assert.rejects(db.read(rpc.Get, get), unencodable);
    await assert.rejects(db.transact({}, (ask) => ask({ get })), unencodable);
    const missing = { ...rpc.Get, path: '/baton.v1.Baton/Missing' };
    await assert.rejects(db.read(missing, {}), { code: status.UNIMPLEMENTED });
  },

  async deposit_whose_reply_is_lost() {
    await wallet.balances(['ada']);
    await cue();
    assert.equal(await wallet.deposit(bytes('d'), { to: 'ada', amount: 5n }), 5n);
  },

  async commit_whose_reply_is_lost() {
    let tries = 0;
    const commit = await db.transact({ idempotency_id: bytes('t') }, async () => {
      if (++tries === 1) await cue();
      const add = { key: bytes('example/account/ada'), delta: 5 };
      return { operations: [{ add }], result: bytes('receipt') };
    });
    assert.deepEqual([tries, commit.replayed, commit.result], [1, true, bytes('receipt')]);
  },

  async write_without_an_id_whose_reply_is_lost() {
    await wallet.balances(['ada']);
    await cue();
    const add = db.write(rpc.Add, { key: bytes('example/account/ada'), delta: 5 });
    await assert.rejects(add, failure('OUTCOME_UNKNOWN'));
  },

  async transaction_through_a_restart() {
    const key = bytes('example/account/ada');
    let tries = 0;
    await db.transact({ idempotency_id: bytes('t') }, async (ask) => {
      await ask({ get: { key } });
      if (++tries === 1) await cue();
      return { operations: [{ add: { key, delta: 5 } }] };
    });
    assert.equal(tries, 2);
  },

  async giving_up() {
    const hasty = new Baton(address, 300);
    const deposit = new Wallet(hasty, 'example/').deposit(bytes('d'), { to: 'ada', amount: 5n });
    await assert.rejects(deposit, failure('OUTCOME_UNKNOWN'));
    hasty.close();
  },
};

// Node exits with 0 if a promise is never settled, so success has to be said.
scenes[scene]().then(() => {
  console.log('done');
  db.close();
});
