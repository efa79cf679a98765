// Sends every payment of a wallet twice, and checks that the books still balance. It carries on
// through a restart of the server. From the repository's root, with Node 18 or later:
//
//     npm --prefix examples/node ci
//     npm --prefix examples/node start -- [ADDRESS]

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';

import { Baton } from './baton';
import { Wallet } from './wallet';

const NAMES = ['ada', 'bob', 'cyd', 'dev'];
const OPENING_BALANCE = 100n;
const TRANSFERS_EACH = 25;

/** Sends a payment twice at once, as a message queue that redelivers might. */
async function twice<T>(send: () => Promise<T>): Promise<T> {
  const [first, second] = await Promise.all([send(), send()]);
  assert.deepEqual(second, first, 'a repeat gets the first answer');
  return first;
}

/** Pays each of the others in turn. Returns how many of the transfers were accepted. */
async function spend(wallet: Wallet, from: string): Promise<number> {
  const others = NAMES.filter((name) => name !== from);
  let accepted = 0;
  for (let i = 0; i < TRANSFERS_EACH; i++) {
    const id = randomBytes(16);
    const payment = { from, to: others[i % others.length]!, amount: BigInt(1 + ((i * 37) % 120)) };
    const receipt = await twice(() => wallet.transfer(id, payment));
    assert.deepEqual(await wallet.receipt(id), receipt, 'the receipt can be looked up');
    if (receipt.accepted) accepted++;
  }
  return accepted;
}

async function audit(wallet: Wallet): Promise<void> {
  const books = new Map(NAMES.map((name) => [name, 0n]));
  for (const { from, to, amount } of await wallet.journal()) {
    books.set(to, books.get(to)! + amount);
    if (from === undefined) continue;
    books.set(from, books.get(from)! - amount);
    assert(books.get(from)! >= 0n, 'no account is ever overdrawn');
  }
  assert.deepEqual(await wallet.balances(NAMES), [...books.values()], 'the journal agrees');
}

async function main(db: Baton): Promise<void> {
  const wallet = new Wallet(db, 'example/wallet/');
  await wallet.clear();
  for (const to of NAMES) {
    const id = randomBytes(16);
    await twice(() => wallet.deposit(id, { to, amount: OPENING_BALANCE }));
  }

  const counts = await Promise.all(NAMES.map((name) => spend(wallet, name)));
  const accepted = counts.reduce((sum, count) => sum + count);

  await audit(wallet);
  assert.equal(await wallet.journalLength(), NAMES.length + accepted, 'no payment is made twice');
  console.log(
    `${NAMES.length * TRANSFERS_EACH} transfers were each sent twice: ` +
      `${accepted} were made once, and the others lacked the funds`,
  );
}

// A failure is left unhandled, so Node prints it and exits with 1.
const db = new Baton(process.argv[2] ?? '127.0.0.1:7420');
main(db).then(() => db.close());
