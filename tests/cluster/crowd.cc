#include "tests/cluster/crowd.h"

#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "tests/cluster/bank.h"

namespace baton::stress {
namespace {

constexpr int kProfiles = 2000;

// One part in 256 of the sessions, whose keys are never used twice.
KeyRange AnySessions(Dice& dice) {
  return KeyRange::Prefix(fmt::format("session/{:02x}", dice.Below(256)));
}

class Visitors {
 public:
  // A watch opens a second socket beside its connection, so watches keep to `watching`.
  Visitors(const CrowdOptions& options, client::Client& watching)
      : options_(options),
        watching_(watching),
        dice_(options.seed),
        link_({options.client}, dice_.Next(), doubts_),
        teller_("crowd", link_, dice_.Next(), Isolation::kSerializable) {}

  Status Run(const std::stop_token& stop) {
    // Calls take the connections in turn, so this opens them all.
    for (int i = 0; i < options_.client.connections; ++i) BATON_TRY(link_.client().Ping());
    while (!stop.stop_requested()) {
      BATON_TRY(Visit());
      dice_.Pace(options_.rate);
    }
    return {};
  }

 private:
  Status Visit() {
    client::Client& client = link_.client();
    const int choice = dice_.Below(100);
    if (choice < 35) return client.Get(AnyProfile()).status();
    if (choice < 50) return client.Put(AnyProfile(), AnyValue()).status();
    if (choice < 70) {
      const std::string session = fmt::format("session/{:016x}", dice_.Next());
      return client.Put(session, AnyValue(), {.ttl = AnyLifetime()}).status();
    }
    if (choice < 75) {
      return client.Add(fmt::format("quota/{}", dice_.Below(500)), 1, {.ttl = AnyLifetime()})
          .status();
    }
    if (choice < 85) return client.Scan({.range = {.start = AnyProfile()}, .limit = 50}).status();
    if (choice < 94) return teller_.Transfer();
    return choice < 98 ? ReplaceLease() : ReplaceUnreadWatch();
  }

  // Drops the open transaction for another, which has a lock, a snapshot and a write.
  Status ReplaceLease() {
    const std::string key = fmt::format("lease/{:016x}", dice_.Next());
    lease_ = link_.client().Begin({.lock_keys = {key}});
    lease_->Put(key, AnyValue());
    return lease_->Get(AnyProfile()).status();
  }

  Status ReplaceUnreadWatch() {
    Result<client::Watcher> watcher = watching_.Watch(AnySessions(dice_));
    BATON_TRY(watcher);
    unread_ = *std::move(watcher);
    return {};
  }

  std::string AnyProfile() { return fmt::format("profile/{:04}", dice_.Below(kProfiles)); }
  std::string AnyValue() { return fmt::format("{:x<{}}", "", 1 + dice_.Below(1000)); }
  std::chrono::seconds AnyLifetime() { return std::chrono::seconds(1 + dice_.Below(20)); }

  const CrowdOptions& options_;
  client::Client& watching_;
  Dice dice_;
  Doubts doubts_;
  Link link_;  // Never hangs up, so `lease_` may stay open.
  Teller teller_;
  std::optional<client::Transaction> lease_;
  std::optional<client::Watcher> unread_;
};

Status FollowSessions(client::Client& client, const KeyRange& range, const std::stop_token& stop) {
  Result<client::Watcher> watcher = client.Watch(range, {.call = {.stop = stop}});
  if (!watcher.ok()) return stop.stop_requested() ? Status() : watcher.status();
  Position version = 0;
  for (Result<Changes>& changes : *watcher) {
    BATON_TRY(changes);
    for (const KeyEvent& event : changes->events) {
      if (event.version > version && range.Contains(event.key)) continue;
      return Error(Code::kCorruption, "a watch on {} that had reached {} got {} at {}", range.start,
                   version, event.key, event.version);
    }
    version = changes->version;
  }
  return {};
}

}  // namespace

Status RunCrowd(const CrowdOptions& options) {
  client::ClientOptions single = options.client;
  single.connections = 1;
  client::Client watching(single);
  BATON_TRY(OpenBank(watching));
  Visitors visitors(options, watching);
  Dice dice(options.seed);
  return RunTogether({std::bind_front(&Visitors::Run, &visitors),
                      std::bind_front(FollowSessions, std::ref(watching), AnySessions(dice))},
                     options.duration);
}

}  // namespace baton::stress
