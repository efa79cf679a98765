#include "client/shell/watch.h"

#include <chrono>
#include <iostream>
#include <utility>

#include "base/error.h"

namespace baton::shell {

Result<WatchEnded> Watch(client::Client& client, const Command& command, Printer& printer,
                         const client::CallOptions& call) {
  // Long enough for a restart. Without a limit, a dead server would look like a quiet one.
  constexpr std::chrono::minutes kResumeTimeout{1};
  Result<client::Watcher> watcher = client.Watch(
      command.scan.range, {.after = command.after, .resume_timeout = kResumeTimeout, .call = call});
  BATON_TRY(watcher);
  Position printed = watcher->version();
  if (printer.someone_watches()) {
    std::cerr << fmt::format("(watching after version {}; Ctrl-C stops)\n", printed);
  }

  std::uint64_t left = command.scan.limit == 0 ? UINT64_MAX : command.scan.limit;
  for (Result<Changes>& changes : *watcher) {
    if (changes.status().code() == Code::kUnavailable) {
      return Error(Code::kUnavailable, "{}; to resume, watch with `after {}`",
                   changes.status().message(), printed);
    }
    BATON_TRY(changes);
    for (KeyEvent& event : changes->events) {
      if (left == 0 && event.version != printed) return WatchEnded{printed};
      left -= left > 0 ? 1 : 0;
      printed = event.version;
      BATON_TRY(printer.PrintPart(Answer(std::move(event))));
    }
    printed = changes->version;
    if (left == 0) break;
  }
  return WatchEnded{printed};
}

}  // namespace baton::shell
