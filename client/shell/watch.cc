#include "client/shell/watch.h"

#include <chrono>
#include <iostream>
#include <utility>

#include "base/error.h"

namespace baton::shell {

Result<WatchEnded> Watch(client::Client& client, const Command& command, const Printer& printer,
                         const client::CallOptions& call) {
  // Long enough for a restart. Without a limit, a dead server would look like a quiet one.
  constexpr std::chrono::minutes kResumeTimeout{1};
  Result<client::Watcher> watcher =
      client.Watch(command.scan.range, {.after = command.after,
                                        .history = command.history,
                                        .resume_timeout = kResumeTimeout,
                                        .call = call,
                                        .with_previous = command.with_previous});
  BATON_TRY(watcher);
  WatchEnded printed{watcher->version(), watcher->history()};
  if (printer.someone_watches()) {
    std::cerr << fmt::format("(watching after version {}; Ctrl-C stops)\n", printed.version);
  }

  std::uint64_t left = command.scan.limit == 0 ? UINT64_MAX : command.scan.limit;
  for (Result<Changes>& changes : *watcher) {
    if (changes.status().code() == Code::kUnavailable) {
      return Error(Code::kUnavailable, "{}; to resume, watch with `{}`", changes.status().message(),
                   printed.Clause());
    }
    BATON_TRY(changes);
    for (KeyEvent& event : changes->events) {
      if (left == 0 && event.version != printed.version) return printed;
      left -= left > 0 ? 1 : 0;
      printed = {event.version, changes->history};
      BATON_TRY(printer.PrintPart(
          Answer(Watched{std::move(event), changes->history, command.with_previous})));
    }
    printed = {changes->version, changes->history};
    if (left == 0) break;
  }
  return printed;
}

}  // namespace baton::shell
