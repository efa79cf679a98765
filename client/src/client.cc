#include "baton/client.h"

#include <grpc/support/log.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "client/src/blocking.h"
#include "client/src/messages.h"
#include "client/src/past_read.h"
#include "client/src/pool.h"
#include "client/src/transaction_state.h"

namespace baton::client {
namespace {

// For the requests that have a unary form. Giving up on a unary call leaves its outcome unknown, so
// a call that can be cut short stays on the stream.
void Submit(Pool& pool, Request&& request, Reply&& reply, const CallOptions& call) {
  Connection& connection = pool.Pick();
  if (pool.unary() && connection.TimeoutOf(call).count() == 0 && call.lock_timeout.count() == 0 &&
      !call.stop.stop_possible()) {
    return connection.SendUnary(std::move(request), std::move(reply));
  }
  connection.Send(std::move(request), std::move(reply), call);
}

// Reads page after page of the past, and gives `done` their items after those in `so_far`.
void CollectPast(Pool& pool, ScanOptions options, const CallOptions& call,
                 Callback<std::vector<Item>> done, std::vector<Item> so_far) {
  const Request request = ScanRequest(options);
  Callback<Page> on_page = [&pool, options = std::move(options), call, done = std::move(done),
                            items = std::move(so_far)](Result<Page> page) mutable {
    if (!page.ok()) return done(page.status());
    const bool more = NextPage(*page, options);
    std::ranges::move(page->items, std::back_inserter(items));
    if (!more) return done(std::move(items));
    CollectPast(pool, std::move(options), call, std::move(done), std::move(items));
  };
  ReadPast(pool, request, std::move(on_page), call);
}

}  // namespace

void SilenceGrpcLog() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there are no threads yet.
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
}

// NOLINTBEGIN(performance-unnecessary-value-param): a callback may destroy what the caller passed.

Client::Client(ClientOptions options) : pool_(std::make_unique<Pool>(options)) {}

Client::~Client() { pool_->Close(); }

void Client::GetAsync(std::string key, Callback<std::optional<Entry>> done,
                      const CallOptions& call) {
  Submit(*pool_, GetRequest(key, Locking::kNone), std::move(done), call);
}

void Client::GetAtAsync(std::string key, const When& at, Callback<std::optional<Entry>> done,
                        const CallOptions& call) {
  ReadPast(*pool_, GetRequest(key, Locking::kNone, at), std::move(done), call);
}

void Client::GetStaleAsync(std::string key, Callback<std::optional<Entry>> done,
                           const CallOptions& call) {
  pool_->any_node().Send(StaleGetRequest(key), std::move(done), call);
}

void Client::MGetAsync(const std::vector<std::string>& keys, Callback<Entries> done,
                       const MGetOptions& options) {
  Request request = MGetRequest(keys, options.at, options.stale);
  if (options.at) return ReadPast(*pool_, std::move(request), std::move(done), options.call);
  pool_->PickToRead(options.stale).Send(std::move(request), std::move(done), options.call);
}

void Client::PutAsync(std::string key, std::string value, Callback<Commit> done,
                      PutOptions options) {
  Operation put = Operation::Put(std::move(key), std::move(value));
  put.if_absent = options.if_absent;
  put.if_version = options.if_version;
  put.ttl = options.ttl;
  put.expires_at = options.expires_at;
  put.lease = options.lease;
  put.delay = options.delay;
  put.append_version = options.append_version;
  Submit(*pool_, WriteRequest(put, options.idempotency_id, options.idempotency), std::move(done),
         options.call);
}

void Client::DeleteAsync(std::string key, Callback<Commit> done, DeleteOptions options) {
  Operation deletion = Operation::Delete(std::move(key));
  deletion.if_version = options.if_version;
  Submit(*pool_, WriteRequest(deletion, options.idempotency_id, options.idempotency),
         std::move(done), options.call);
}

void Client::AddAsync(std::string key, std::int64_t delta, Callback<Sum> done, AddOptions options) {
  Operation add = Operation::Add(std::move(key), delta, options.bounds);
  add.ttl = options.ttl;
  Submit(*pool_, WriteRequest(add, options.idempotency_id, options.idempotency), std::move(done),
         options.call);
}

void Client::ExpireAsync(std::string key, std::optional<std::chrono::milliseconds> ttl,
                         Callback<Commit> done, ExpireOptions options) {
  pool_->Pick().Send(ExpireRequest(std::move(key), ttl, options), std::move(done), options.call);
}

void Client::ApplyAsync(OneShot one_shot, Callback<OneShotResult> done, const CallOptions& call) {
  Submit(*pool_, ApplyRequest(one_shot), std::move(done), call);
}

void Client::LookUpIdAsync(const std::string& id, Callback<std::optional<StoredId>> done,
                           const CallOptions& call) {
  pool_->Pick().Send({v1::Request::kLookUpId, wire::EncodeLookUpId(id)}, std::move(done), call);
}

// Most scans fit one page, which takes one trip and no sync. Standalone pages of the present share
// no snapshot, so a longer scan starts again in a transaction of the kind that cannot conflict.
void Client::ScanAsync(ScanOptions options, Callback<std::vector<Item>> done,
                       const CallOptions& call) {
  if (options.at) return CollectPast(*pool_, std::move(options), call, std::move(done), {});
  const Request request = ScanRequest(options);
  Connection& connection = pool_->PickToRead(options.stale);
  Callback<Page> on_page = [this, options = std::move(options), call,
                            done = std::move(done)](Result<Page> page) {
    if (!page.ok()) return done(page.status());
    if (ScanOptions rest = options; !NextPage(*page, rest)) return done(std::move(page->items));
    ScanOptions whole = options;
    const bool stale = std::exchange(whole.stale, false);
    const auto reader = std::make_shared<Transaction>(
        Begin({.read_only = true, .deferrable = true, .stale = stale}));
    reader->ScanAsync(
        std::move(whole),
        [reader, done](Result<std::vector<Item>> items) { done(std::move(items)); }, call);
  };
  connection.Send(request, std::move(on_page), call);
}

void Client::CountAsync(const KeyRange& range, Callback<Tally> done, const CallOptions& call) {
  pool_->Pick().Send(CountRequest(range), std::move(done), call);
}

void Client::CountAtAsync(const KeyRange& range, const When& at, Callback<Tally> done,
                          const CallOptions& call) {
  ReadPast(*pool_, CountRequest(range, at), std::move(done), call);
}

void Client::GetUsageAsync(const UsageOptions& options, Callback<Usage> done,
                           const CallOptions& call) {
  pool_->Pick().Send({v1::Request::kUsage, wire::EncodeUsage(options.range, options.depth)},
                     std::move(done), call);
}

void Client::ClearAsync(const KeyRange& range, Callback<Tally> done, const CallOptions& call) {
  pool_->Pick().Send(ClearRequest(range), std::move(done), call);
}

void Client::ClearFromAsync(const std::string& start, Callback<Tally> done,
                            const CallOptions& call) {
  pool_->Pick().Send(ClearFromRequest(start), std::move(done), call);
}

void Client::ClearAsync(AllKeys /*all*/, Callback<Tally> done, const CallOptions& call) {
  pool_->Pick().Send(ClearAllRequest(), std::move(done), call);
}

void Client::PingAsync(StatusCallback done, const CallOptions& call) {
  pool_->Pick().Send({v1::Request::kPing}, std::move(done), call);
}

Transaction Client::Begin(TransactionOptions options, std::chrono::milliseconds timeout) {
  Connection& connection = pool_->PickToRead(options.stale);
  return Transaction(
      std::make_shared<TransactionState>(connection, std::move(options), DeadlineAfter(timeout)));
}

// NOLINTEND(performance-unnecessary-value-param)

Result<std::optional<Entry>> Client::Get(std::string key, const CallOptions& call) {
  return Await<Result<std::optional<Entry>>>(
      [&](auto done) { GetAsync(std::move(key), done, call); });
}

Result<std::optional<Entry>> Client::GetAt(std::string key, const When& at,
                                           const CallOptions& call) {
  return Await<Result<std::optional<Entry>>>(
      [&](auto done) { GetAtAsync(std::move(key), at, done, call); });
}

Result<std::optional<Entry>> Client::GetStale(std::string key, const CallOptions& call) {
  return Await<Result<std::optional<Entry>>>(
      [&](auto done) { GetStaleAsync(std::move(key), done, call); });
}

Result<Entries> Client::MGet(const std::vector<std::string>& keys, const MGetOptions& options) {
  return Await<Result<Entries>>([&](auto done) { MGetAsync(keys, done, options); });
}

Result<Commit> Client::Put(std::string key, std::string value, PutOptions options) {
  return Await<Result<Commit>>(
      [&](auto done) { PutAsync(std::move(key), std::move(value), done, std::move(options)); });
}

Result<Commit> Client::Delete(std::string key, DeleteOptions options) {
  return Await<Result<Commit>>(
      [&](auto done) { DeleteAsync(std::move(key), done, std::move(options)); });
}

Result<Sum> Client::Add(std::string key, std::int64_t delta, AddOptions options) {
  return Await<Result<Sum>>(
      [&](auto done) { AddAsync(std::move(key), delta, done, std::move(options)); });
}

Result<Commit> Client::Expire(std::string key, std::optional<std::chrono::milliseconds> ttl,
                              ExpireOptions options) {
  return Await<Result<Commit>>(
      [&](auto done) { ExpireAsync(std::move(key), ttl, done, std::move(options)); });
}

Result<OneShotResult> Client::Apply(OneShot one_shot, const CallOptions& call) {
  return Await<Result<OneShotResult>>(
      [&](auto done) { ApplyAsync(std::move(one_shot), done, call); });
}

Result<std::optional<StoredId>> Client::LookUpId(const std::string& id, const CallOptions& call) {
  return Await<Result<std::optional<StoredId>>>([&](auto done) { LookUpIdAsync(id, done, call); });
}

Result<std::vector<Item>> Client::Scan(ScanOptions options, const CallOptions& call) {
  return Await<Result<std::vector<Item>>>(
      [&](auto done) { ScanAsync(std::move(options), done, call); });
}

Result<Tally> Client::Count(const KeyRange& range, const CallOptions& call) {
  return Await<Result<Tally>>([&](auto done) { CountAsync(range, done, call); });
}

Result<Tally> Client::CountAt(const KeyRange& range, const When& at, const CallOptions& call) {
  return Await<Result<Tally>>([&](auto done) { CountAtAsync(range, at, done, call); });
}

Result<Usage> Client::GetUsage(const UsageOptions& options, const CallOptions& call) {
  return Await<Result<Usage>>([&](auto done) { GetUsageAsync(options, done, call); });
}

Result<Tally> Client::Clear(const KeyRange& range, const CallOptions& call) {
  return Await<Result<Tally>>([&](auto done) { ClearAsync(range, done, call); });
}

Result<Tally> Client::ClearFrom(const std::string& start, const CallOptions& call) {
  return Await<Result<Tally>>([&](auto done) { ClearFromAsync(start, done, call); });
}

Result<Tally> Client::Clear(AllKeys all, const CallOptions& call) {
  return Await<Result<Tally>>([&](auto done) { ClearAsync(all, done, call); });
}

Status Client::Ping(const CallOptions& call) {
  return Await<Status>([&](auto done) { PingAsync(done, call); });
}

}  // namespace baton::client
