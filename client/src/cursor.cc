#include "baton/cursor.h"

#include <memory>
#include <ranges>

#include "baton/client.h"
#include "client/src/blocking.h"
#include "client/src/download.h"
#include "client/src/pool.h"
#include "client/src/transaction_state.h"

namespace baton::client {

static_assert(std::ranges::input_range<Cursor>);

std::optional<Result<Item>> Cursor::Pull() {
  while (next_ == items_.size()) {
    if (!failure_.ok()) return failure_;
    if (!fetch_) return std::nullopt;
    items_.clear();
    next_ = 0;
    Result<std::optional<Page>> page = fetch_();
    if (page.ok() && *page) {
      items_ = std::move((*page)->items);
      if (version_ == 0) version_ = (*page)->version;
    } else {
      failure_ = page.status();
      fetch_ = nullptr;
    }
  }
  return std::move(items_[next_++]);
}

Cursor Client::Iterate(const ScanOptions& options, const CallOptions& call) {
  if (const Status wait = CheckDuration("a wait", options.wait); !wait.ok()) {
    return Cursor([wait]() -> Result<std::optional<Page>> { return wait; });
  }
  Connection& connection = pool_->Pick();
  auto download =
      Download::Prepare(connection, "/baton.v1.Baton/Scan", wire::EncodeScan(options), call.stop);
  return Cursor([download = std::move(download),
                 timeout = connection.TimeoutOf(call)]() -> Result<std::optional<Page>> {
    Page page;
    const auto parse = [&page](std::string_view bytes) { return wire::Decode(bytes, page); };
    const auto read = Await<Result<bool>>([&](auto done) { download->Read(parse, timeout, done); });
    if (!read.ok()) return read.status();
    if (!*read) return std::nullopt;
    return page;
  });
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

}  // namespace baton::client
