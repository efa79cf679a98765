#include "baton/cursor.h"

#include <memory>
#include <ranges>

#include "baton/client.h"
#include "client/src/blocking.h"
#include "client/src/download.h"
#include "client/src/pool.h"
#include "client/src/transaction_state.h"
#include "proto/convert.h"

namespace baton::client {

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
  Connection& connection = pool_->Pick();
  auto download = Download::Prepare(connection, "/baton.v1.Baton/Scan", request.body, call.stop);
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

HistoryCursor Client::History(const HistoryOptions& options, const CallOptions& call) {
  using Fetched = Result<std::optional<std::vector<KeyEvent>>>;
  if (Status refusal = CheckHistoryOptions(options); !refusal.ok()) {
    return HistoryCursor([refusal = std::move(refusal)]() -> Fetched { return refusal; });
  }
  Connection& connection = pool_->Pick();
  auto download = Download::Prepare(connection, "/baton.v1.Baton/History",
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
