// Uses npm's etcd3 as an application would. prove_node.py starts the servers that ENDPOINTS names,
// and kills their leader when a line on standard output asks for it.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const { Etcd3, EtcdLeaseInvalidError, EtcdLockFailedError } = require('etcd3');

const hosts = process.env.ENDPOINTS.split(',');
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));

async function until(probe) {
  while (!(await probe())) await sleep(20);
}

// Gathers a watch's events, each as "key=value", or "-key" for a delete.
async function gather(builder) {
  const seen = [];
  const watcher = builder.watcher();
  watcher.on('put', kv => seen.push(`${kv.key}=${kv.value}`));
  watcher.on('delete', kv => seen.push(`-${kv.key}`));
  await once(watcher, 'connected');
  return seen;
}

async function expectEvents(seen, expected) {
  await until(() => seen.length >= expected.length);
  assert.deepEqual(seen, expected);
}

const checks = {
  async keys(db) {
    const first = (await db.put('a').value('3')).header.revision;
    await db.put('b').value('1');
    await db.put('c').value(Buffer.from([0, 255]));
    assert.equal((await db.put('a').value('2').getPrevious()).value.toString(), '3');
    assert.equal(await db.get('a').revision(first).string(), '3');
    assert.deepEqual(await db.get('c').buffer(), Buffer.from([0, 255]));
    assert.equal(await db.get('d').string(), null);
    const [a] = (await db.get('a').exec()).kvs;
    assert.deepEqual([a.create_revision, a.version], [first, '2']);
    assert.deepEqual(await db.getAll().sort('Value', 'Descend').limit(2).keys(), ['a', 'b']);
    assert.equal(await db.getAll().count(), 3);
    assert.equal((await db.delete().all()).deleted, '3');
  },

  async transactions(db) {
    const claim = who => db.if('seat', 'Create', '==', 0)
      .then(db.put('seat').value(who), db.put(`ticket/${who}`).value('')).else(db.get('seat')).commit();
    const results = await times(10, i => claim(`${i}`));
    const winner = await db.get('seat').string();
    assert.deepEqual(results.map(r => r.succeeded || `${r.responses[0].response_range.kvs[0].value}`),
                     results.map((_, i) => `${i}` === winner || winner));
    assert.deepEqual(await db.getAll().prefix('ticket/').keys(), [`ticket/${winner}`]);
  },

  async stm(db) {
    // In one revision, or the library's default isolation sees a conflict for ever, on etcd too.
    await db.if('to', 'Create', '==', 0).then(db.put('from').value(100), db.put('to').value(0)).commit();
    await times(10, () => db.stm({ retries: 100 }).transact(async tx => {
      const from = await tx.get('from').number();
      const to = await tx.get('to').number();
      assert.equal(from + to, 100);
      await tx.put('from').value(from - 3);
      await tx.put('to').value(to + 3);
    }));
    assert.deepEqual(await db.getAll().strings(), { from: '70', to: '30' });
  },

  async watches(db) {
    const all = await gather(db.watch().prefix(''));
    const deletes = await gather(db.watch().prefix('').only('delete'));
    const start = (await db.put('a').value('1')).header.revision;
    await db.put('b').value('2');
    await db.delete().key('a');
    await expectEvents(all, ['a=1', 'b=2', '-a']);
    await expectEvents(deletes, ['-a']);
    await expectEvents(await gather(db.watch().key('a').startRevision(start)), ['a=1', '-a']);

    const watcher = await db.watch().key('b').withPreviousKV().create();
    const [[, previous]] = await Promise.all([once(watcher, 'put'), db.put('b').value('3').exec()]);
    assert.equal(previous.value.toString(), '2');
    await watcher.cancel();
  },

  async leases(db) {
    const kept = db.lease(3);
    const dropped = db.lease(4, { autoKeepAlive: false });
    await kept.put('kept').value('');
    await dropped.put('dropped').value('');
    await until(async () => !(await db.get('dropped').exists()));
    assert.deepEqual(await db.getAll().keys(), ['kept']);
    await assert.rejects(dropped.keepaliveOnce(), EtcdLeaseInvalidError);
    await assert.rejects(dropped.put('late').value('').exec(), EtcdLeaseInvalidError);
    await kept.revoke();
    assert.equal(await db.getAll().count(), 0);
  },

  async locks(db) {
    await db.lock('door').do(() => assert.rejects(db.lock('door').acquire(), EtcdLockFailedError));
    assert.equal(await db.lock('door').do(() => 'entered'), 'entered');
  },

  async elections(db) {
    const election = db.election('boss');
    const observer = await election.observe();
    const ada = await election.campaign('ada').wait();
    await until(() => observer.leader() === 'ada');
    let succeeded = false;
    const bob = election.campaign('bob').on('elected', () => { succeeded = true; });
    await until(async () => (await db.getAll().count()) === 2);
    await ada.proclaim('ada again');
    await until(() => observer.leader() === 'ada again');
    assert.equal(succeeded, false);
    await ada.resign();
    await until(() => succeeded && observer.leader() === 'bob');
    await observer.cancel();
    await bob.resign();
    assert.equal(await election.leader(), undefined);
  },

  async failover(db) {
    const lease = db.lease(8);
    await lease.put('alive').value('');
    const seen = await gather(db.watch().key('n'));
    // Conditional, so that repeating a write whose answer was lost does no harm.
    const write = n => until(() => db.if('n', 'Version', '==', n).then(db.put('n').value(n)).commit()
      .catch(() => false));
    for (let n = 0; n < 40; ++n) {
      if (n === 20) {
        console.log('kill the leader');
        await once(process.stdin, 'data');
      }
      await write(n);
    }
    await expectEvents(seen, await times(40, n => `n=${n}`));
    await sleep(12000);
    assert.ok(await db.get('alive').exists());
    await lease.revoke();
    console.log('start it again');
  },
};

(async () => {
  const client = new Etcd3({ hosts });
  for (const [name, check] of Object.entries(checks)) {
    const timer = setTimeout(() => assert.fail(`${name} took over a minute`), 60000);
    await check(client.namespace(`${name}/`));
    clearTimeout(timer);
    console.log(`passed: ${name}`);
  }
  process.exit(0);
})();
