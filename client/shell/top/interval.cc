#include "client/shell/top/interval.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <string_view>

namespace baton::shell {
namespace {

using client::LockListing;
using std::chrono::microseconds;
using std::chrono::milliseconds;

template <typename T>
T Growth(T earlier, T later) {
  return later - std::min(earlier, later);
}

std::uint64_t FigureIn(const Sample& sample, std::string_view name) {
  return sample.status.Find(name).value_or(0);
}

milliseconds UptimeIn(const Sample& sample) { return milliseconds(FigureIn(sample, "uptime_ms")); }

// A server that has run all along is older than it was, and older than the gap between the looks.
bool RestartedBetween(const Sample& earlier, const Sample& later) {
  const auto gap = std::chrono::floor<milliseconds>(later.asked_at - earlier.answered_at);
  return UptimeIn(later) < std::max(UptimeIn(earlier), gap);
}

Interval::Waiting WaitingOf(const std::string& subject, std::uint64_t waits,
                            std::optional<microseconds> waited, double seconds) {
  Interval::Waiting waiting{subject, static_cast<double>(waits) / seconds};
  if (waited) waiting.mean = Elapsed(*waited) / static_cast<double>(waits);
  return waiting;
}

std::vector<Interval::Waiting> WaitsBetween(const Sample& earlier, const Sample& later,
                                            double seconds) {
  std::vector<Interval::Waiting> all;
  for (const client::WaitTotals& now : later.waits) {
    const auto found = std::ranges::find(earlier.waits, now.kind, &client::WaitTotals::kind);
    const client::WaitTotals then = found == earlier.waits.end() ? client::WaitTotals() : *found;
    if (now.waits <= then.waits) continue;
    all.push_back(
        WaitingOf(now.kind, now.waits - then.waits, Growth(then.waited, now.waited), seconds));
  }
  return all;
}

// The server counts a bounded set of keys, in which a newcomer takes over the count of a key that
// it displaces. So a key that was not listed is credited only with what it has beyond any such key.
std::vector<Interval::Waiting> HottestBetween(const std::vector<LockListing::HotKey>& earlier,
                                              const std::vector<LockListing::HotKey>& later,
                                              double seconds) {
  std::vector<std::uint64_t> displaced;
  for (const LockListing::HotKey& then : earlier) {
    if (std::ranges::count(later, then.key, &LockListing::HotKey::key) == 0) {
      displaced.push_back(then.waits);
    }
  }
  std::vector<Interval::Waiting> all;
  for (const LockListing::HotKey& now : later) {
    std::uint64_t before = 0;
    std::optional<microseconds> waited;
    if (const auto then = std::ranges::find(earlier, now.key, &LockListing::HotKey::key);
        then != earlier.end()) {
      before = then->waits;
      if (now.waited >= then->waited) waited = now.waited - then->waited;
    } else {
      for (const std::uint64_t waits : displaced) {
        if (waits <= now.waits) before = std::max(before, waits);
      }
      if (before == 0) waited = now.waited;
    }
    if (now.waits > before) all.push_back(WaitingOf(now.key, now.waits - before, waited, seconds));
  }
  return all;
}

// With a list of addresses the samples follow the lead, and two nodes' totals cannot be compared.
bool MayBeOfTwoNodes(const Sample& earlier, const Sample& later) {
  return earlier.leader != later.leader &&
         FigureIn(earlier, "is_leader") + FigureIn(later, "is_leader") != 0;
}

}  // namespace

Interval Between(const Sample& earlier, const Sample& later) {
  static const Sample kAtStart;
  Interval interval{.status = later.status, .leader = later.leader};
  if (MayBeOfTwoNodes(earlier, later)) {
    interval.length = std::chrono::floor<milliseconds>(later.asked_at - earlier.asked_at);
    return interval;
  }
  interval.restarted = RestartedBetween(earlier, later);
  const Sample& base = interval.restarted ? kAtStart : earlier;
  interval.length = std::max(UptimeIn(later) - UptimeIn(base), milliseconds(1));
  const double seconds = std::chrono::duration<double>(interval.length).count();
  const auto grown = [&](std::string_view name) {
    return static_cast<double>(Growth(FigureIn(base, name), FigureIn(later, name)));
  };

  interval.requests_per_s = grown("requests") / seconds;
  interval.failed_requests_per_s = grown("failed_requests") / seconds;
  interval.commits_per_s = grown("commits") / seconds;
  interval.conflicts_per_s = grown("conflicts") / seconds;
  if (grown("syncs") > 0) interval.commits_per_sync = grown("commits") / grown("syncs");
  if (grown("requests") > 0) {
    interval.mean_latency = Elapsed(grown("request_us") / 1000 / grown("requests"));
  }
  interval.waits = WaitsBetween(base, later, seconds);
  interval.hottest = HottestBetween(base.locks.hottest, later.locks.hottest, seconds);
  for (auto* const list : {&interval.waits, &interval.hottest}) {
    std::ranges::stable_sort(*list, std::greater(), &Interval::Waiting::per_s);
  }

  std::ranges::copy_if(later.locks.locks, std::back_inserter(interval.queues),
                       [](const LockListing::Lock& lock) { return lock.queue_length > 0; });
  return interval;
}

}  // namespace baton::shell
