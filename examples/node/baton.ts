// What any program needs around gRPC's stock stubs: Baton's errors, repeats and the retry loop.
// docs/writing-a-client.md gives the reasons.

import * as grpc from '@grpc/grpc-js';
import { loadSync, type MethodDefinition } from '@grpc/proto-loader';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import type { ProtoGrpcType as Contract } from './generated/baton';
import type { BeginRequest } from './generated/baton/v1/BeginRequest';
import type { Error__Output as ErrorDetail } from './generated/baton/v1/Error';
import { ErrorCode } from './generated/baton/v1/ErrorCode';
import type { Item__Output as Item } from './generated/baton/v1/Item';
import type { Request } from './generated/baton/v1/Request';
import type { Response__Output as Response } from './generated/baton/v1/Response';
import type { ScanRequest } from './generated/baton/v1/ScanRequest';
import type { ScanResponse__Output as Page } from './generated/baton/v1/ScanResponse';
import type { WriteResponse__Output as Commit } from './generated/baton/v1/WriteResponse';
import type { WritesRequest } from './generated/baton/v1/WritesRequest';
import type { ProtoGrpcType as Trailer } from './generated/status_details';

// The types tell the truth only while these options match those of `generate` in package.json.
const definition = loadSync(['baton/v1/baton.proto', 'baton/v1/status_details.proto'], {
  includeDirs: [join(__dirname, '../../../proto')],
  keepCase: true,
  longs: String,
  enums: String,
  defaults: true,
  oneofs: true,
});
const { v1 } = (grpc.loadPackageDefinition(definition) as unknown as Contract & Trailer).baton;

/** The methods, as in `db.read(rpc.Get, { key })`. */
export const rpc = v1.Baton.service;

type Method<In, Out> = MethodDefinition<In, any, any, Out>;
type Ask = (request: Request) => Promise<Response>;

export class BatonError extends Error {
  /** There is no `detail` if the failure came from gRPC or the network. */
  constructor(readonly code: ErrorCode, message: string, readonly detail?: ErrorDetail) {
    super(`${String(code).replace('ERROR_CODE_', '')}: ${message}`);
  }
}

function fromDetail(detail: ErrorDetail): BatonError {
  return new BatonError(detail.code, detail.message, detail);
}

function fromStatus(status: grpc.ServiceError): Error {
  const [trailer] = status.metadata.get('grpc-status-details-bin');
  const packed = Buffer.isBuffer(trailer) && v1.StatusDetails.deserialize(trailer).details[0];
  if (packed && packed.type_url.endsWith('/baton.v1.Error')) {
    return fromDetail(v1.Error.deserialize(packed.value));
  }
  // No repeat would help with a method that the server lacks, or a request that cannot be encoded.
  const unencodable = status.details.startsWith('Request message serialization failure');
  if (unencodable || status.code === grpc.status.UNIMPLEMENTED) return status;
  // Whatever gRPC calls any other failure, the server may have run the request.
  return new BatonError(ErrorCode.ERROR_CODE_OUTCOME_UNKNOWN, status.message);
}

/** Sent with every call. While the server is away, the call waits instead of failing. */
const headers = () => new grpc.Metadata({ waitForReady: true });

export class Baton {
  private readonly stub;

  /** `timeoutMs` limits each read, write or transaction, with all of its tries. */
  constructor(address: string, private readonly timeoutMs = 30_000) {
    this.stub = new v1.Baton(address, grpc.credentials.createInsecure(), {
      'grpc.enable_http_proxy': 0,
      'grpc.initial_reconnect_backoff_ms': 100,
      'grpc.max_reconnect_backoff_ms': 1000, // The default grows to two minutes.
      'grpc.keepalive_time_ms': 10_000, // Notices a server that has gone silent.
      'grpc.keepalive_timeout_ms': 10_000,
    });
  }

  close(): void {
    this.stub.close();
  }

  read<In, Out>(method: Method<In, Out>, request: NoInfer<In>): Promise<Out> {
    return this.persist(true, (deadline) => this.call(method, request, deadline));
  }

  /** After an unknown outcome, this repeats the write only if it has an idempotency id. */
  write<In extends object, Out>(method: Method<In, Out>, request: NoInfer<In>): Promise<Out> {
    return this.persist(hasId(request), (deadline) => this.call(method, request, deadline));
  }

  /** The whole range, from one snapshot. */
  scan(request: ScanRequest): Promise<Item[]> {
    return this.persist(true, async (deadline) => {
      const items: Item[] = [];
      try {
        const pages: AsyncIterable<Page> = this.stub.Scan(request, headers(), { deadline });
        for await (const page of pages) page.items.forEach((item) => items.push(item));
      } catch (status) {
        throw fromStatus(status as grpc.ServiceError);
      }
      return items;
    });
  }

  /**
   * The retry loop. `body` reads through `ask`, and returns the writes to commit. It may run
   * several times, and does not run at all if the idempotency id in `begin` has already committed.
   */
  transact(begin: BeginRequest, body: (ask: Ask) => Promise<WritesRequest>): Promise<Commit> {
    return this.persist(hasId(begin), async (deadline, retry_token) => {
      const stream = this.stub.Transact(headers(), { deadline });
      stream.on('error', () => {}); // `ask` reports it. With no listener it would end the process.
      const responses: AsyncIterator<Response, undefined> = stream[Symbol.asyncIterator]();
      const ask: Ask = async (request) => {
        stream.write(request);
        const { value } = await responses.next().catch((status) => {
          throw fromStatus(status);
        });
        if (!value) throw new Error('the transaction has already ended');
        if (value.error) throw fromDetail(value.error);
        return value;
      };

      try {
        const begun = (await ask({ begin: { ...begin, retry_token } })).write!;
        return begun.replayed ? begun : (await ask({ commit_writes: await body(ask) })).write!;
      } finally {
        stream.end(); // Rolls back what has not committed.
      }
    });
  }

  private call<In, Out>(method: Method<In, Out>, request: In, deadline: number): Promise<Out> {
    const { path, requestSerialize, responseDeserialize } = method;
    return new Promise((resolve, reject) => {
      this.stub.makeUnaryRequest(
        path, requestSerialize, responseDeserialize, request, headers(), { deadline },
        (status, response) => (status ? reject(fromStatus(status)) : resolve(response!)),
      );
    });
  }

  /** Tries until there is an answer or the time is up. `repeatable` means harmless to run twice. */
  private async persist<T>(
    repeatable: boolean,
    attempt: (deadline: number, retryToken?: Buffer) => Promise<T>,
  ): Promise<T> {
    const deadline = Date.now() + this.timeoutMs;
    let retryToken: Buffer | undefined;
    let doubt: BatonError | undefined; // Of a try that may have committed.
    for (;;) {
      try {
        return await attempt(deadline, retryToken);
      } catch (error) {
        if (!(error instanceof BatonError)) throw error;
        let pauseMs = 50 + Math.random() * 100;
        switch (error.code) {
          case ErrorCode.ERROR_CODE_CONFLICT:
          case ErrorCode.ERROR_CODE_DEADLOCK:
          case ErrorCode.ERROR_CODE_SNAPSHOT_TOO_OLD:
            retryToken = error.detail?.retry_token;
            pauseMs = 0; // With the token, the next try queues for the keys that this one lost on.
            break;
          case ErrorCode.ERROR_CODE_UNAVAILABLE:
          case ErrorCode.ERROR_CODE_OVERLOADED:
            break;
          case ErrorCode.ERROR_CODE_OUTCOME_UNKNOWN:
            if (!repeatable) throw error;
            doubt = error;
            break;
          case ErrorCode.ERROR_CODE_CONDITION_FAILED:
          case ErrorCode.ERROR_CODE_NOT_A_NUMBER:
          case ErrorCode.ERROR_CODE_OUT_OF_RANGE:
            throw error; // Had an earlier try committed, the server would have replayed it.
          default:
            throw doubt ?? error;
        }
        if (Date.now() + pauseMs >= deadline) throw doubt ?? error;
        await sleep(pauseMs);
      }
    }
  }
}

function hasId(request: { idempotency_id?: { length: number } }): boolean {
  return Boolean(request.idempotency_id?.length);
}
