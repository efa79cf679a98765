#include "client/shell/listing.h"

#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace baton::shell {
namespace {

bool FillsAPart(std::size_t rows, std::size_t bytes) {
  constexpr std::size_t kPartRows = 1000;
  constexpr std::size_t kPartBytes = kMiB;
  return rows == kPartRows || bytes >= kPartBytes;
}

Status PrintUnlessStopped(Answer part, const Printer& printer, const client::CallOptions& call) {
  if (call.stop.stop_requested()) return {Code::kAborted, "the call was stopped"};
  return printer.PrintPart(std::move(part));
}

}  // namespace

Result<Answer> ListItems(client::Cursor cursor, const ScanOptions& scan, const Printer& printer,
                         const client::CallOptions& call) {
  Items part{.keys_only = scan.keys_only};
  std::size_t bytes = 0;
  for (Result<Item>& item : cursor) {
    BATON_TRY(item);
    if (!printer.json() && FillsAPart(part.items.size(), bytes)) {
      part.more = true;
      Items next{.keys_only = scan.keys_only,
                 .printed_before = part.printed_before + part.items.size()};
      BATON_TRY(PrintUnlessStopped(std::exchange(part, std::move(next)), printer, call));
      bytes = 0;
    }
    bytes += item->key.size() + item->value.size();
    part.items.push_back(*std::move(item));
  }
  part.version = cursor.version();
  return Answer(std::move(part));
}

Result<Answer> ListChanges(client::HistoryCursor cursor, const Printer& printer,
                           const client::CallOptions& call) {
  PastChanges part;
  std::size_t bytes = 0;
  for (Result<KeyEvent>& event : cursor) {
    BATON_TRY(event);
    if (!printer.json() && FillsAPart(part.events.size(), bytes)) {
      BATON_TRY(PrintUnlessStopped(std::exchange(part, {}), printer, call));
      bytes = 0;
    }
    bytes += event->key.size() + event->value.size();
    if (event->previous) bytes += event->previous->value.size();
    part.events.push_back(*std::move(event));
  }
  return Answer(std::move(part));
}

}  // namespace baton::shell
