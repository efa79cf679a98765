#include "baton/cursor.h"

#include <memory>
#include <ranges>
#include <utility>

#include "baton/client.h"
#include "client/src/blocking.h"
#include "client/src/patient_download.h"
#include "client/src/pool.h"
#include "client/src/transaction_state.h"
#include "proto/convert.h"

namespace baton::client {
namespace {

// The pages of a standalone scan. If its node of a cluster goes away, another gives the rest, from
// the same snapshot.
class ScanPages {
 public:
  ScanPages(Connection& connection, ScanOptions options, CallOptions call)
      : connection_(connection),
        rest_(std::move(options)),
        call_(std::move(call)),
        download_(Prepare()) {}

  Result<std::optional<Page>> operator()() {
    const Deadline deadline = DeadlineAfter(connection_.TimeoutOf(call_));
    Result<std::optional<Page>> page = Fetch(deadline);
    if (page.status().code() == Code::kUnavailable && version_ != 0 &&
        connection_.router().in_cluster() && Deadline::clock::now() < deadline) {
      if (!has_more_) return std::nullopt;
      rest_.at = When::Version(version_);
      download_ = Prepare();
      page = Fetch(deadline);
    }
    if (page.ok() && *page && !(*page)->items.empty()) {
      if (version_ == 0) version_ = (*page)->version;
      has_more_ = NextPage(**page, rest_);
    }
    return page;
  }

 private:
  std::shared_ptr<Download> Prepare() {
    return PrepareDownload(connection_, "/baton.v1.Baton/Scan", ScanRequest(rest_).body,
                           call_.stop);
  }

  Result<std::optional<Page>> Fetch(Deadline deadline) {
    Page page;
    const auto parse = [&page](std::string_view bytes) { return wire::Decode(bytes, page); };
    const auto read =
        Await<Result<bool>>([&](auto done) { download_->Read(parse, TimeLeft(deadline), done); });
    if (!read.ok()) return read.status();
    if (!*read) return std::nullopt;
    return page;
  }

  Connection& connection_;
  ScanOptions rest_;
  CallOptions call_;
  std::shared_ptr<Download> download_;
  Position version_ = 0;  // Once there has been a key.
  bool has_more_ = true;
};

}  // namespace

static_assert(std::ranges::input_range<Cursor>);
static_assert(std::ranges::input_range<HistoryCursor>);

Cursor::Cursor(FetchPage fetch, std::shared_ptr<Position> version)
    : BasicCursor(
          [fetch = std::move(fetch), version]() -> Result<std::optional<std::vector<Item>>> {
            Result<std::optional<Page>> page = fetch();
            if (!page.ok()) return page.status();
            if (!*page) return std::nullopt;
            if (*version == 0) *version = (*page)->version;
            return std::move((*page)->items);
          }),
      version_(std::move(version)) {}

Cursor Client::Iterate(const ScanOptions& options, const CallOptions& call) {
  const Request request = ScanRequest(options);
  if (!request.refusal.ok()) {
    return Cursor([refusal = request.refusal]() -> Result<std::optional<Page>> { return refusal; });
  }
  Connection& connection = options.at ? pool_->PickToReadPast() : pool_->PickToRead(options.stale);
  return Cursor(ScanPages(connection, options, call));
}

Cursor Transaction::Iterate(ScanOptions options, const CallOptions& call) {
  return Cursor([state = state_, rest = std::move(options), call,
                 more = true]() mutable -> Result<std::optional<Page>> {
    if (!more) return std::nullopt;
    auto page = AwaitIn<Result<Page>>(*state, [&](Callback<Page> done) {
      state->Send(ScanRequest(rest), std::move(done), call);
    });
    if (!page.ok()) return page.status();
    more = NextPage(*page, rest);
    return *std::move(page);
  });
}

HistoryCursor Client::History(const HistoryOptions& options, const CallOptions& call) {
  using Fetched = Result<std::optional<std::vector<KeyEvent>>>;
  if (Status refusal = CheckHistoryOptions(options); !refusal.ok()) {
    return HistoryCursor([refusal = std::move(refusal)]() -> Fetched { return refusal; });
  }
  Connection& connection = pool_->PickToReadPast();
  auto download = PrepareDownload(connection, "/baton.v1.Baton/History",
                                  wire::EncodeHistory(options), call.stop);
  return HistoryCursor(
      [download = std::move(download), timeout = connection.TimeoutOf(call)]() -> Fetched {
        v1::HistoryResponse page;
        const auto read = Await<Result<bool>>(
            [&](auto done) { download->Read(Download::Into(page), timeout, done); });
        if (!read.ok()) return read.status();
        if (!*read) return std::nullopt;
        return wire::FromWire(std::move(page));
      });
}

}  // namespace baton::client
