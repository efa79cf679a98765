#include "server/monitoring/stall_monitor.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "base/units.h"
#include "wal/log.h"

namespace baton::server {
namespace {

// For a flush, or for the segment without which no commit gets that far.
bool AwaitsDisk(wal::Log& log) {
  // A log that refuses writes is not stalled, and reads must go on reaching this server.
  if (log.writer() == nullptr || !log.refusal().ok()) return false;
  if (log.inserter().Visible() > log.synced()) return true;
  return log.writer()->segments().spare_bytes() == 0 && !log.stats().short_of_room;
}

}  // namespace

bool StallMonitor::Tick(wal::Log& log, Instant now) {
  const bool waits = AwaitsDisk(log);
  const Position synced = log.synced();
  const bool moved = std::exchange(synced_, synced) != synced;
  if (moved || !waits) last_well_ = now;

  const bool was_stalled = stalled();
  const std::chrono::milliseconds before =
      waited_.exchange(std::chrono::floor<std::chrono::milliseconds>(now - last_well_));
  if (stalled() == was_stalled) return false;
  if (stalled()) {
    ++stalls_;
    spdlog::error("the disk has not answered for {}, and writes are waiting for it",
                  FormatDuration(kStallMin));
  } else {
    spdlog::info("the disk answers again, after {}", FormatDuration(before));
  }
  return true;
}

}  // namespace baton::server
