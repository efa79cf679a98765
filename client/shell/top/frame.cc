#include "client/shell/top/frame.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "client/shell/terminal/screen.h"
#include "client/shell/words.h"

namespace baton::shell {
namespace {

using Listing = std::vector<TableRow>;  // Its heading, and then its rows.

std::string TimeOrDash(std::optional<Elapsed> time) { return time ? ReadableTime(*time) : "-"; }

std::string MemoryUse(std::uint64_t used, std::uint64_t limit) {
  if (limit == 0) return ReadableSize(used);
  return fmt::format("{} of {} ({}%)", ReadableSize(used), ReadableSize(limit), used * 100 / limit);
}

// Empty for a server that is alone.
std::string ClusterLine(const Interval& interval) {
  const auto figure = [&](const char* name) { return interval.status.Find(name).value_or(0); };
  if (!interval.status.Find("members")) return "";
  const std::string leader =
      interval.leader.empty() ? "no leader" : "leader " + Spell(interval.leader);
  const std::uint64_t silent = figure("silent_members");
  return fmt::format("Cluster of {}, {}{}, term {}; lag {} entries{}\n", figure("members"), leader,
                     figure("is_leader") != 0 ? " (this node)" : "", figure("term"),
                     figure("lag_entries"),
                     silent == 0 ? "" : fmt::format("; {} not answering", silent));
}

// The cells have fixed widths, so that nothing moves from one frame to the next.
std::string Overview(const Interval& interval) {
  const auto figure = [&](const char* name) { return interval.status.Find(name).value_or(0); };
  const auto count = [&](const char* name) {
    return ReadableNumber(static_cast<double>(figure(name)));
  };
  const auto time = [&](const char* name) {
    return ReadableTime(Elapsed(static_cast<double>(figure(name))));
  };
  const std::optional<double> per_sync = interval.commits_per_sync;
  const Listing cells = {
      {"requests/s", ReadableNumber(interval.requests_per_s), "connections", count("connections")},
      {"failed/s", ReadableNumber(interval.failed_requests_per_s), "transactions",
       count("transactions")},
      {"commits/s", ReadableNumber(interval.commits_per_s), "lock waiters", count("lock_waiters")},
      {"conflicts/s", ReadableNumber(interval.conflicts_per_s), "keys", count("keys")},
      {"commits/sync", per_sync ? ReadableNumber(*per_sync) : "-", "tier lag",
       ReadableSize(figure("tier_lag_bytes"))},
      {"mean latency", TimeOrDash(interval.mean_latency), "oldest snapshot",
       time("oldest_snapshot_ms")},
  };
  std::string text =
      fmt::format("Baton {}, up {}{}; memory {}, resident {}\n{}\n", Spell(interval.status.version),
                  time("uptime_ms"), interval.restarted ? " (restarted)" : "",
                  MemoryUse(figure("memory_bytes"), figure("max_memory_bytes")),
                  ReadableSize(figure("resident_bytes")), ClusterLine(interval));
  for (const TableRow& row : cells) {
    text += fmt::format("{:<13}{:>10}    {:<16}{:>11}\n", row[0], row[1], row[2], row[3]);
  }
  return text;
}

Listing ListWaiting(const std::vector<Interval::Waiting>& all, bool of_keys) {
  Listing rows = {{"WAITS/S", "MEAN WAIT", of_keys ? "HOTTEST KEY" : "WAITING FOR"}};
  for (const Interval::Waiting& one : all) {
    rows.push_back({ReadableNumber(one.per_s), TimeOrDash(one.mean),
                    of_keys ? Spell(one.subject) : one.subject});
  }
  return rows;
}

Listing ListQueues(const std::vector<client::LockListing::Lock>& queues) {
  Listing rows = {{"QUEUE", "LONGEST WAIT", "LOCKED KEY"}};
  for (const client::LockListing::Lock& lock : queues) {
    rows.push_back({ReadableNumber(static_cast<double>(lock.queue_length)),
                    lock.waiters.empty() ? "-" : ReadableTime(lock.waiters.front().waited),
                    (lock.is_idempotency_id ? "(id) " : "") + Spell(lock.key)});
  }
  return rows;
}

}  // namespace

std::string Frame(const Interval& interval, std::size_t rows) {
  std::string text = Overview(interval);
  const std::array lists = {ListWaiting(interval.hottest, true), ListQueues(interval.queues),
                            ListWaiting(interval.waits, false)};

  // The lists take a row each by turns. A first row brings a blank line and the heading with it.
  std::size_t room = rows - std::min<std::size_t>(rows, std::ranges::count(text, '\n'));
  std::array<std::size_t, lists.size()> shown{};
  for (std::size_t turn = 1; turn < rows; ++turn) {
    const std::size_t cost = turn == 1 ? 3 : 1;
    for (std::size_t i = 0; i < lists.size(); ++i) {
      if (turn >= lists[i].size() || shown[i] + 1 != turn || room < cost) continue;
      room -= cost;
      shown[i] = turn;
    }
  }
  for (std::size_t i = 0; i < lists.size(); ++i) {
    if (shown[i] == 0) continue;
    text += '\n';
    for (const TableRow& row : std::span(lists[i]).first(shown[i] + 1)) {
      text += fmt::format("{:>9}{:>14}    {}\n", row[0], row[1], row[2]);
    }
  }
  return text;
}

}  // namespace baton::shell
