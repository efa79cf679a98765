#include "txn/listing.h"

#include <optional>
#include <utility>

#include "base/error.h"
#include "txn/database.h"
#include "txn/history/history_listing.h"
#include "txn/read_once.h"

namespace baton {
namespace {

// One try at a listing, in one transaction.
class Lister {
 public:
  Lister(Transaction& transaction, History& history, const Caller& caller, CountCache& counts)
      : transaction_(transaction), history_(history), caller_(caller), counts_(counts) {}

  Task<Result<Listing>> Run(ScanOptions options) {
    const KeyRange whole = options.range;
    BATON_CO_TRY(co_await Gather(options));
    const std::size_t gathered = listing_.items.size();
    listing_.total = gathered;
    if (options.limit == 0 || gathered < options.limit) co_return std::move(listing_);

    const std::optional<std::uint64_t> derived = co_await Derive(whole);
    BATON_CO_TRY(transaction_.doom());
    if (derived) {
      listing_.total = *derived;
    } else {
      const Result<std::uint64_t> rest = co_await transaction_.Count(options.range);
      BATON_CO_TRY(rest);
      listing_.total += *rest;
    }
    counts_.Note(whole, listing_.version, listing_.total);
    counts_.Note(options.range, listing_.version, listing_.total - gathered);
    co_return std::move(listing_);
  }

 private:
  // Leaves in `options.range` what lies beyond the items.
  Task<Status> Gather(ScanOptions& options) {
    for (ScanOptions next = options;; next.range = options.range) {
      Result<Page> page = co_await transaction_.Scan(next);
      BATON_CO_TRY(page);
      listing_.version = page->version;
      if (page->items.empty()) co_return Status();
      options.range.ResumeAfter(page->items.back().key, options.reverse);
      if (next.limit != 0) next.limit -= page->items.size();
      for (Item& item : page->items) {
        bytes_ += sizeof(Item) + item.key.size() + item.value.size();
        listing_.items.push_back(std::move(item));
      }
      if (!page->more) co_return Status();
      if (bytes_ > caller_.reply_bytes_max) co_return ReplyTooLarge(caller_.reply_bytes_max);
      // No deletion would help, so it is not for lack of memory as a write would be.
      const Status charged = charge_.Update();
      if (!charged.ok()) co_return Status(Code::kOverloaded, charged.message());
      co_await caller_.executor->GiveWay();
    }
  }

  // The number of keys in `range`, from an earlier count. Nothing if none is near enough.
  Task<std::optional<std::uint64_t>> Derive(const KeyRange& range) {
    std::optional<CountCache::Count> count = counts_.Nearest(range, listing_.version);
    if (!count) co_return std::nullopt;
    if (count->range != range) {
      ScanOptions between{.range = count->range, .limit = CountCache::kKeysMin, .keys_only = true};
      if (between.range.start == range.start) {
        between.range.start = range.end;
      } else {
        between.range.end = range.start;
      }
      const Result<Page> page = co_await transaction_.Scan(between);
      if (!page.ok() || page->more || page->items.size() == between.limit) co_return std::nullopt;
      count->keys -= page->items.size();  // It may wrap, until the changes have been added.
    }
    if (count->version == listing_.version) co_return count->keys;

    const HistoryOptions since{.range = count->range,
                               .after = When::Version(count->version),
                               .until = When::Version(listing_.version)};
    for (HistoryListing changes(history_, since, caller_); !changes.done();) {
      const Result<std::vector<KeyEvent>> events = co_await changes.Next();
      if (!events.ok()) co_return std::nullopt;
      for (const KeyEvent& event : *events) {
        if (event.kind == KeyEvent::Kind::kPut) ++count->keys;
        if (event.previous) --count->keys;
      }
    }
    co_return count->keys;
  }

  Transaction& transaction_;
  History& history_;
  const Caller& caller_;
  CountCache& counts_;
  Listing listing_;
  std::uint64_t bytes_ = 0;
  MemoryCharge charge_{caller_, [this] { return bytes_; }};
};

}  // namespace

Task<Result<Listing>> List(Database& database, Transaction& transaction, ScanOptions options,
                           const Caller& caller, CountCache& counts) {
  Lister lister(transaction, database.history(), caller, counts);
  co_return co_await lister.Run(std::move(options));
}

Task<Result<Listing>> List(Database& database, ScanOptions options, Caller caller,
                           CountCache& counts) {
  const TransactionOptions read_only{
      .read_only = true, .at = std::exchange(options.at, {}), .stale = options.stale};
  const auto list = [&](Transaction& transaction) {
    return List(database, transaction, options, caller, counts);
  };
  co_return co_await ReadOnce<Listing>(database, options.range, read_only, *caller.executor,
                                       caller.stop, list);
}

}  // namespace baton
