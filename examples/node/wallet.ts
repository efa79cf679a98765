// Accounts that are never overdrawn, with deposits and transfers that are safe to repeat.
//
// The caller names each payment with an id. Sending that id again moves no money and gives the
// first answer. Sending it for a different payment fails with INVALID_ARGUMENT.

import { type Baton, rpc } from './baton';
import type { Operation } from './generated/baton/v1/Operation';

/** A deposit has no `from`. */
export interface Payment {
  from?: string;
  to: string;
  amount: bigint;
}

/** Whether a transfer was made, and what the payer had afterwards. */
export interface Receipt {
  accepted: boolean;
  balance: bigint;
}

export class Wallet {
  constructor(private readonly db: Baton, private readonly root: string) {}

  /** Returns the new balance. A deposit decides nothing, so it is a one-shot: one round trip. */
  async deposit(id: Buffer, payment: Omit<Payment, 'from'>): Promise<bigint> {
    const { results } = await this.db.write(rpc.Apply, {
      idempotency_id: id,
      operations: this.credit(payment),
    });
    return toBalance(results[0]?.value);
  }

  /** A refusal for lack of funds is an answer too, and a repeat gets it even after a deposit. */
  async transfer(id: Buffer, payment: Required<Payment>): Promise<Receipt> {
    const { from, to, amount } = payment;
    if (from === to) throw new RangeError('a transfer needs two accounts');
    const payer = this.account(from);
    const operations = [{ add: { key: payer, delta: `${-amount}` } }, ...this.credit(payment)];

    const begin = { idempotency_id: id, idempotency: { fingerprint: encodePayment(payment) } };
    const { result } = await this.db.transact(begin, async (ask) => {
      // If the balance changes before the commit, that fails and this function runs again.
      const balance = toBalance((await ask({ get: { key: payer } })).get?.value);
      if (balance < amount) return { result: encodeReceipt({ accepted: false, balance }) };
      return { operations, result: encodeReceipt({ accepted: true, balance: balance - amount }) };
    });
    return decodeReceipt(result!);
  }

  /** The receipt of a transfer, or nothing if the server has none under that id. */
  async receipt(id: Buffer): Promise<Receipt | undefined> {
    const { result } = await this.db.read(rpc.LookUpId, { idempotency_id: id });
    return result && decodeReceipt(result);
  }

  /** From one snapshot, so money is never seen on its way between two of them. */
  async balances(names: string[]): Promise<bigint[]> {
    const keys = names.map((name) => this.account(name));
    const { entries } = await this.db.read(rpc.MGet, { keys });
    return entries.map((entry) => toBalance(entry.value));
  }

  /** Every payment that was made, in commit order. */
  async journal(): Promise<Payment[]> {
    const items = await this.db.scan({ range: { prefix: this.key('journal/') } });
    return items.map((item) => decodePayment(item.value));
  }

  async journalLength(): Promise<number> {
    const { count } = await this.db.read(rpc.Count, { range: { prefix: this.key('journal/') } });
    return Number(count);
  }

  async clear(): Promise<void> {
    await this.db.write(rpc.Clear, { range: { prefix: this.key('') } });
  }

  /** Neither write reads anything, so payments to one account never conflict with each other. */
  private credit(payment: Payment): Operation[] {
    // proto-loader would let a larger number wrap around.
    if (payment.amount <= 0n || payment.amount >= 2n ** 63n) {
      throw new RangeError('an amount must be above 0 and below 2^63');
    }
    return [
      { add: { key: this.account(payment.to), delta: `${payment.amount}` } },
      { put: { key: this.key('journal/'), append_version: true, value: encodePayment(payment) } },
    ];
  }

  private account(name: string): Buffer {
    return this.key(`account/${name}`);
  }

  /** Always a Buffer: proto-loader would read a string as base64. */
  private key(path: string): Buffer {
    return Buffer.from(this.root + path);
  }
}

/** A counter is decimal text, and an absent one counts as 0. */
function toBalance(value: Buffer | undefined): bigint {
  return value === undefined ? 0n : BigInt(value.toString());
}

// JSON has no 64-bit numbers, so they go as strings.

function encodePayment({ from, to, amount }: Payment): Buffer {
  return Buffer.from(JSON.stringify({ from, to, amount: `${amount}` }));
}

function decodePayment(bytes: Buffer): Payment {
  const { from, to, amount } = JSON.parse(bytes.toString());
  return { from, to, amount: BigInt(amount) };
}

function encodeReceipt({ accepted, balance }: Receipt): Buffer {
  return Buffer.from(JSON.stringify({ accepted, balance: `${balance}` }));
}

function decodeReceipt(bytes: Buffer): Receipt {
  const { accepted, balance } = JSON.parse(bytes.toString());
  return { accepted, balance: BigInt(balance) };
}
