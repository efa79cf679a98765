#include "baton/transaction.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/src/blocking.h"
#include "client/src/messages.h"
#include "client/src/transaction_state.h"

namespace baton::client {
namespace {

Status NotAWrite() {
  return {Code::kInvalidArgument, "only a put, delete, add or expire is a write"};
}

// Reads page after page, and gives `done` their items after those in `so_far`.
void CollectPages(const std::shared_ptr<TransactionState>& transaction, ScanOptions options,
                  const CallOptions& call, Callback<std::vector<Item>> done,
                  std::vector<Item> so_far) {
  const Request request = ScanRequest(options);
  Callback<Page> on_page = [transaction, options = std::move(options), call, done = std::move(done),
                            items = std::move(so_far)](Result<Page> page) mutable {
    if (!page.ok()) return done(page.status());
    const bool more = NextPage(*page, options);
    if (items.empty()) {
      items = std::move(page->items);
    } else {
      std::ranges::move(page->items, std::back_inserter(items));
    }
    if (!more) return done(std::move(items));
    CollectPages(transaction, std::move(options), call, std::move(done), std::move(items));
  };
  transaction->Send(request, std::move(on_page), call);
}

}  // namespace

bool NextPage(const Page& page, ScanOptions& options) {
  if (!page.more || page.items.empty()) return false;
  if (options.limit != 0) {
    if (options.limit <= page.items.size()) return false;
    options.limit -= page.items.size();
  }
  options.range.ResumeAfter(page.items.back().key, options.reverse);
  options.continues = true;
  if (options.at) options.at = When::Version(page.version);  // A time ago moves on.
  options.wait = {};  // It is for a first key, and there has been one.
  return true;
}

Transaction& Transaction::operator=(Transaction&& other) noexcept {
  const Transaction replaced(std::exchange(state_, std::move(other.state_)));
  return *this;
}

Transaction::~Transaction() {
  if (state_) state_->Abandon();
}

// NOLINTBEGIN(performance-unnecessary-value-param): a callback may destroy what the caller passed.

void Transaction::StartAsync(Callback<baton::Commit> done, const CallOptions& call) {
  state_->Start(std::move(done), call);
}

void Transaction::GetAsync(std::string key, Callback<std::optional<Entry>> done, Locking locking,
                           const CallOptions& call) {
  state_->Send(GetRequest(key, locking), std::move(done), call);
}

void Transaction::MGetAsync(const std::vector<std::string>& keys, Callback<Entries> done,
                            const CallOptions& call) {
  state_->Send(MGetRequest(keys), std::move(done), call);
}

void Transaction::ScanAsync(ScanOptions options, Callback<std::vector<Item>> done,
                            const CallOptions& call) {
  CollectPages(state_, std::move(options), call, std::move(done), {});
}

void Transaction::ScanPageAsync(const ScanOptions& options, Callback<Page> done,
                                const CallOptions& call) {
  state_->Send(ScanRequest(options), std::move(done), call);
}

void Transaction::CountAsync(const KeyRange& range, Callback<Tally> done, const CallOptions& call) {
  state_->Send(CountRequest(range), std::move(done), call);
}

void Transaction::Put(std::string key, std::string value, std::chrono::milliseconds ttl) {
  Operation put = Operation::Put(std::move(key), std::move(value));
  put.ttl = ttl;
  state_->Queue(put);
}

void Transaction::Delete(std::string key) { state_->Queue(Operation::Delete(std::move(key))); }

void Transaction::Add(std::string key, std::int64_t delta, Bounds bounds,
                      std::chrono::milliseconds ttl) {
  Operation add = Operation::Add(std::move(key), delta, bounds);
  add.ttl = ttl;
  state_->Queue(add);
}

void Transaction::Expire(std::string key, std::optional<std::chrono::milliseconds> ttl) {
  // An Operation would take a lifetime of 0 for never.
  if (ttl && ttl->count() <= 0) return state_->Send(ExpireRequest(std::move(key), ttl), {});
  state_->Queue(Operation::Expire(std::move(key), ttl.value_or(std::chrono::milliseconds(0))));
}

void Transaction::Queue(const Operation& write) {
  if (!write.writes_key()) return state_->Refuse({}, NotAWrite());
  state_->Queue(write);
}

void Transaction::WriteAsync(Operation write, StatusCallback done, const CallOptions& call) {
  if (!write.writes_key()) return state_->Refuse(std::move(done), NotAWrite());
  state_->Send(WriteRequest(write), std::move(done), call);
}

void Transaction::ClearAsync(const KeyRange& range, Callback<Tally> done, const CallOptions& call) {
  state_->Send(ClearRequest(range), std::move(done), call);
}

void Transaction::ClearFromAsync(const std::string& start, Callback<Tally> done,
                                 const CallOptions& call) {
  state_->Send(ClearFromRequest(start), std::move(done), call);
}

void Transaction::ClearAsync(AllKeys /*all*/, Callback<Tally> done, const CallOptions& call) {
  state_->Send(ClearAllRequest(), std::move(done), call);
}

void Transaction::SavepointAsync(std::string name, StatusCallback done, const CallOptions& call) {
  state_->Send({v1::Request::kSavepoint, wire::EncodeSavepoint(name)}, std::move(done), call);
}

void Transaction::RollbackToAsync(std::string name, StatusCallback done, const CallOptions& call) {
  state_->Send({v1::Request::kRollbackTo, wire::EncodeSavepoint(name)}, std::move(done), call);
}

void Transaction::SetResult(std::string result) { state_->SetResult(std::move(result)); }

void Transaction::CommitAsync(Callback<baton::Commit> done, const CallOptions& call) {
  state_->Send({v1::Request::kCommit}, std::move(done), call);
}

void Transaction::RollbackAsync(StatusCallback done, const CallOptions& call) {
  state_->Rollback(std::move(done), call);
}

void Transaction::Doom(Status cause) { state_->Doom(std::move(cause)); }

Status Transaction::failure() const { return state_->failure(); }

// NOLINTEND(performance-unnecessary-value-param)

Result<Commit> Transaction::Start(const CallOptions& call) {
  return AwaitIn<Result<baton::Commit>>(*state_, [&](auto done) { StartAsync(done, call); });
}

Result<std::optional<Entry>> Transaction::Get(std::string key, Locking locking,
                                              const CallOptions& call) {
  return AwaitIn<Result<std::optional<Entry>>>(
      *state_, [&](auto done) { GetAsync(std::move(key), done, locking, call); });
}

Result<Entries> Transaction::MGet(const std::vector<std::string>& keys, const CallOptions& call) {
  return AwaitIn<Result<Entries>>(*state_, [&](auto done) { MGetAsync(keys, done, call); });
}

Result<std::vector<Item>> Transaction::Scan(ScanOptions options, const CallOptions& call) {
  return AwaitIn<Result<std::vector<Item>>>(
      *state_, [&](auto done) { ScanAsync(std::move(options), done, call); });
}

Result<Page> Transaction::ScanPage(const ScanOptions& options, const CallOptions& call) {
  return AwaitIn<Result<Page>>(*state_, [&](auto done) { ScanPageAsync(options, done, call); });
}

Result<Tally> Transaction::Count(const KeyRange& range, const CallOptions& call) {
  return AwaitIn<Result<Tally>>(*state_, [&](auto done) { CountAsync(range, done, call); });
}

Status Transaction::Write(Operation write, const CallOptions& call) {
  return AwaitIn<Status>(*state_, [&](auto done) { WriteAsync(std::move(write), done, call); });
}

Result<Tally> Transaction::Clear(const KeyRange& range, const CallOptions& call) {
  return AwaitIn<Result<Tally>>(*state_, [&](auto done) { ClearAsync(range, done, call); });
}

Result<Tally> Transaction::ClearFrom(const std::string& start, const CallOptions& call) {
  return AwaitIn<Result<Tally>>(*state_, [&](auto done) { ClearFromAsync(start, done, call); });
}

Result<Tally> Transaction::Clear(AllKeys all, const CallOptions& call) {
  return AwaitIn<Result<Tally>>(*state_, [&](auto done) { ClearAsync(all, done, call); });
}

Status Transaction::Savepoint(std::string name, const CallOptions& call) {
  return AwaitIn<Status>(*state_, [&](auto done) { SavepointAsync(std::move(name), done, call); });
}

Status Transaction::RollbackTo(std::string name, const CallOptions& call) {
  return AwaitIn<Status>(*state_, [&](auto done) { RollbackToAsync(std::move(name), done, call); });
}

Result<Commit> Transaction::Commit(const CallOptions& call) {
  auto commit = Await<Result<baton::Commit>>([&](auto done) { CommitAsync(done, call); });
  state_->Abandon();  // In case it was refused for blocking.
  return commit;
}

Status Transaction::Rollback(const CallOptions& call) {
  auto status = Await<Status>([&](auto done) { RollbackAsync(done, call); });
  state_->Abandon();
  return status;
}

}  // namespace baton::client
