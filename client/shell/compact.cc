#include "client/shell/compact.h"

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "base/error.h"

namespace baton::shell {

Result<Compacted> Compact(client::Client& client, Position version, const std::stop_token& stop) {
  struct Reply {
    std::mutex mutex;
    std::condition_variable_any came;
    std::optional<Result<Position>> floor;
  };
  // Shared with an I/O thread, whose callback outlives a wait that was stopped.
  const auto reply = std::make_shared<Reply>();
  client.admin().CompactAsync(version, [reply](Result<Position> floor) {
    const std::scoped_lock lock(reply->mutex);
    reply->floor = std::move(floor);
    reply->came.notify_one();
  });
  std::unique_lock lock(reply->mutex);
  if (!reply->came.wait(lock, stop, [&reply] { return reply->floor.has_value(); })) {
    return Status(Code::kAborted,
                  "interrupted; the history may be gone already, but to be sure that its files are "
                  "too, repeat the command");
  }
  const Result<Position>& floor = *reply->floor;
  BATON_TRY(floor);
  return Compacted{*floor};
}

}  // namespace baton::shell
