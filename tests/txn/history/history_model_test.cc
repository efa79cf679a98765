// Compares all that shows the past with a plain list of commits.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <thread>

#include "base/quote.h"
#include "tests/support/seed.h"
#include "tests/txn/history/history_test.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

std::string Spell(const std::optional<Entry>& entry) {
  if (!entry) return "none";
  return fmt::format("{}({}) at {} until {} created {} writes {} lease {} delayed {}",
                     entry->value.substr(0, 20), entry->value.size(), entry->version,
                     entry->lifetime.expires_at, entry->metadata.created, entry->metadata.writes,
                     entry->metadata.lease, entry->metadata.delayed_until);
}

Lines Spell(const std::vector<KeyEvent>& events) {
  Lines lines;
  for (const KeyEvent& event : events) {
    const Entry entry{event.value, event.version, {event.expires_at}, event.metadata};
    lines.push_back(fmt::format("{} {}: {}, by {} at {}, was {}", static_cast<int>(event.kind),
                                Quote(event.key), Spell(entry), event.writer, event.time,
                                Spell(event.previous)));
  }
  return lines;
}

class HistoryModel : public HistoryTest {
 protected:
  using State = std::map<std::string, Entry>;

  static constexpr auto kKept = 3h;
  static constexpr auto kKeyTtl = 10min;
  static constexpr auto kLeaseTtl = 30min;

  static constexpr int kStepsEachDatabase = 150;

  void StartAfresh() {
    Reconfigure([](DatabaseOptions& options) {
      options.limits.memory_bytes = 2 * kMiB;  // A run holds 64 KiB.
      options.limits.page_bytes = 2 * kKiB;
      options.history_age = kKept;
    });
    events_.clear();
    now_.clear();
    floor_ = may_be_gone_ = 0;
    GrantLease();
  }

  std::uint64_t Below(std::uint64_t end) { return random_() % end; }

  // Many are prefixes of others, and have the bytes that the files must escape.
  std::string AnyKey() {
    std::string key;
    for (std::uint64_t size = 1 + Below(3); size > 0; --size) {
      key += std::string("\0\1a\xff", 4)[Below(4)];
    }
    return key;
  }
  KeyRange AnyRange() { return {Below(3) == 0 ? "" : AnyKey(), Below(3) == 0 ? "" : AnyKey()}; }
  std::string AnyWriter() { return std::array{"", "shop", "batch"}.at(Below(3)); }

  // From the floor on, and often just at or before a commit.
  Position AnyVersion() {
    const Position near = events_.empty() ? 0 : events_[Below(events_.size())].version - Below(2);
    const Position floor = Floor();
    return near >= floor && Below(8) != 0 ? near : floor + Below(Newest() - floor + 1);
  }

  State StateAt(Position version) const {
    State state;
    for (const KeyEvent& event : events_) {
      if (event.version > version) break;
      state.erase(event.key);
      if (event.kind != KeyEvent::Kind::kPut) continue;
      state[event.key] = {event.value, event.version, {event.expires_at}, event.metadata};
    }
    return state;
  }

  void Record(KeyEvent event) {
    event.time = db->clock().WallTime();
    if (const auto old = now_.find(event.key); old != now_.end()) event.previous = old->second;
    now_.erase(event.key);
    if (event.kind == KeyEvent::Kind::kPut) {
      event.metadata.created = event.previous ? event.previous->metadata.created : event.version;
      event.metadata.writes = event.previous ? event.previous->metadata.writes + 1 : 1;
      now_[event.key] = {event.value, event.version, {event.expires_at}, event.metadata};
    }
    events_.push_back(std::move(event));
  }

  Result<baton::Commit> Send(const OneShot& request, const std::string& writer) {
    if (Below(2) == 0) {
      const auto result = db->Wait(db->database().one_shots().Apply(request, caller(writer)));
      BATON_TRY(result);
      return result->commit;
    }
    Transaction transaction(db->database(), db->loop());
    transaction.ActFor(caller(writer));
    BATON_TRY(db->Wait(transaction.Begin({})));
    for (const Operation& write : request.operations) BATON_TRY(db->Wait(transaction.Write(write)));
    return db->Wait(transaction.Commit());
  }

  Status CommitSome() {
    db->clock().Advance(std::chrono::milliseconds(Below(3)));
    std::map<std::string, Operation> writes;
    for (std::uint64_t count = Below(8) == 0 ? 30 : 1 + Below(3); count > 0; --count) {
      const std::string key = AnyKey();
      Operation write = Operation::Put(key, fmt::format("{:<{}}", random_(), 1 + Below(800)));
      if (Below(6) == 0) write.ttl = kKeyTtl;
      if (Below(6) == 0 && write.ttl == 0ms) write.lease = lease_;
      if (Below(6) == 0) write.delay = std::chrono::minutes(1 + Below(20));
      writes.insert_or_assign(key, Below(4) == 0 ? Operation::Delete(key) : write);
    }
    OneShot request;
    for (const auto& [key, write] : writes) request.operations.push_back(write);
    const std::string writer = AnyWriter();
    const Result<baton::Commit> commit = Send(request, writer);
    BATON_TRY(commit);
    const auto end_of = [this](std::chrono::milliseconds span) {
      return span == 0ms ? 0 : db->clock().WallTime() + span.count();
    };
    for (const auto& [key, write] : writes) {
      const bool puts = write.kind == Operation::Kind::kPut;
      Record({.kind = puts ? KeyEvent::Kind::kPut : KeyEvent::Kind::kDelete,
              .key = key,
              .value = write.value,
              .version = commit->version,
              .expires_at = end_of(write.ttl),
              .metadata = {.lease = write.lease, .delayed_until = end_of(write.delay)},
              .writer = writer});
    }
    return {};
  }

  // All the keys that end now do so in one commit, which is the last.
  template <typename Ends>
  void PassUntilEnd(std::chrono::milliseconds time, Ends ends) {
    db->clock().Advance(time);
    db->maintenance().Sweep();
    ASSERT_OK(db->maintenance().Expire());
    const Position version = db->database().log().inserter().tail();
    ASSERT_OK(db->Wait(history().env().durable.Await(version, db->loop())));
    for (const auto& [key, entry] : State(now_)) {
      if (ends(entry)) Record({.kind = KeyEvent::Kind::kExpire, .key = key, .version = version});
    }
  }

  void GrantLease() {
    lease_ = Must(db->Wait(db->database().lessor().Grant(kLeaseTtl, caller()))).id;
  }

  void RevokeLease() {
    const std::string writer = AnyWriter();
    const Position version =
        Must(db->Wait(db->database().lessor().Revoke(lease_, caller(writer)))).version;
    for (const auto& [key, entry] : State(now_)) {
      if (entry.metadata.lease == 0) continue;
      Record({.kind = KeyEvent::Kind::kDelete, .key = key, .version = version, .writer = writer});
    }
  }

  void LetLifetimesEnd() {
    ASSERT_OK(db->database().leases().Renew(lease_));
    PassUntilEnd(kKeyTtl, [](const Entry& entry) { return entry.lifetime.expires_at != 0; });
    if (Below(2) == 0) return;
    if (Below(2) == 0) {
      RevokeLease();
    } else {
      PassUntilEnd(kLeaseTtl, [](const Entry& entry) { return entry.metadata.lease != 0; });
    }
    GrantLease();
  }

  Status Maintain() {
    if (Below(5) != 0) return db->maintenance().Checkpoint();
    const Position floor = std::min(AnyVersion(), AnyVersion());
    may_be_gone_ = std::max(may_be_gone_, floor);
    BATON_TRY(Compact(floor));
    EXPECT_GE(Floor(), floor);
    return {};
  }

  void CutPowerWhileMaintaining() {
    std::unique_ptr<FakeDisk> cut;
    db->disk().Intercept([&cut, this, left = Below(60),
                          luck = std::mt19937_64(random_())](const FakeDisk::Io& /*io*/) mutable {
      if (left-- == 0) cut = db->disk().AfterPowerCut([&luck] { return luck() % 2 == 0; });
      return true;
    });
    EXPECT_OK(Maintain());
    db->disk().Intercept({});
    ASSERT_OK(db->RestartOn(cut != nullptr ? std::move(cut) : db->disk().AfterPowerCut()));
  }

  // These two keep their faults from RocksDB's own compactions, whose failures it would report at
  // some later checkpoint.
  void FailOnceWhileMaintaining() {
    db->disk().Intercept(
        [left = Below(40), me = std::this_thread::get_id()](const FakeDisk::Io& io) mutable {
          return std::this_thread::get_id() != me ||
                 io.path.native().find("/wal") != std::string::npos || left-- != 0;
        });
    (void)db->maintenance().Checkpoint();
    db->disk().Intercept({});
    EXPECT_OK(db->maintenance().Checkpoint());
  }

  void FillTheDisk() {
    ASSERT_OK(Compact(Floor()));
    for (int i = 0; i < 5; ++i) ASSERT_OK(CommitSome());
    db->disk().SetFull(true);
    for (int i = 0; i < 20 && CommitSome().ok();) ++i;
    (void)db->maintenance().Checkpoint();
    EXPECT_EQ(db->Figure("history_bytes"), 0U);
    EXPECT_EQ(ValueAt("a", Floor()),
              StateAt(Floor()).contains("a") ? StateAt(Floor())["a"].value : "none");
    db->disk().SetFull(false);
    while (!CommitSome().ok() || db->Figure("disk_full") != 0) std::this_thread::sleep_for(5ms);
    may_be_gone_ = Newest();
    Checkpoint();
    // The thread that makes segments may not have reported its failure yet, and history gives way
    // when it does. A compaction waits for that thread.
    while (!Compact(Floor()).ok() || db->Figure("disk_full") != 0) std::this_thread::sleep_for(5ms);
  }

  void CheckFloor() {
    const Position floor = Floor();
    EXPECT_GE(floor, std::exchange(floor_, floor));
    const UnixMillis oldest = db->clock().WallTime() - std::chrono::milliseconds(kKept).count();
    for (const KeyEvent& event : events_) {
      ASSERT_TRUE(event.version > floor || event.version <= may_be_gone_ || event.time < oldest);
    }
    EXPECT_TRUE(floor == 0 || ValueAt("a", floor - 1) == "HISTORY_GONE");
    EXPECT_EQ(ValueAt("a", Newest() + 1), "OUT_OF_RANGE");
  }

  void CheckReads(const When& when, const State& state) {
    for (int i = 0; i < 4; ++i) {
      const std::string key = AnyKey();
      EXPECT_EQ(Spell(Must(EntryAt(key, when))),
                Spell(state.contains(key) ? std::optional(state.at(key)) : std::nullopt));
    }
    const ScanOptions scan{
        AnyRange(), Below(3) == 0 ? Below(9) : 0, Below(2) == 0, false, false, Locking::kNone, 0ms,
        when};
    Lines expected;
    for (const auto& [key, entry] : state) {
      if (scan.range.Contains(key)) expected.push_back(Quote(key) + Spell(entry));
    }
    EXPECT_EQ(Must(db->Wait(history().Count(scan.range, when, caller()))).count, expected.size());
    if (scan.reverse) std::ranges::reverse(expected);
    if (scan.limit != 0 && expected.size() > scan.limit) expected.resize(scan.limit);
    Lines found;
    for (const Item& item : Must(ScanAll(scan))) {
      found.push_back(Quote(item.key) +
                      Spell(Entry{item.value, item.version, item.lifetime, item.metadata}));
    }
    EXPECT_EQ(found, expected);
  }

  void CheckReadsAtATime() {
    const UnixMillis time = events_[Below(events_.size())].time - static_cast<UnixMillis>(Below(2));
    const auto later =
        std::ranges::find_if(events_, [time](const auto& e) { return e.time > time; });
    if (later != events_.end() && later->version <= Floor()) {
      EXPECT_EQ(ValueAt("a", When::Time(time)), "HISTORY_GONE");
    } else {
      CheckReads(When::Time(time), StateAt(later == events_.end() ? kNever : later->version - 1));
    }
  }

  std::vector<KeyEvent> EventsIn(const KeyRange& range, Position after, Position until) const {
    std::vector<KeyEvent> events = events_;
    std::erase_if(events, [&](const KeyEvent& event) {
      return event.version <= after || event.version > until || !range.Contains(event.key);
    });
    return events;
  }

  void CheckListing() {
    HistoryOptions options{.limit = Below(3) == 0 ? Below(20) : 0};
    Below(2) == 0 ? void(options.key = AnyKey()) : void(options.range = AnyRange());
    if (Below(2) == 0) options.after = When::Version(AnyVersion());
    if (Below(2) == 0) options.until = When::Version(AnyVersion());
    if (Below(3) == 0) options.writer = AnyWriter();
    std::vector<KeyEvent> expected =
        EventsIn(options.key.empty() ? options.range : KeyRange::Only(options.key),
                 options.after ? options.after->version : Floor(),
                 options.until ? options.until->version : kNever);
    std::erase_if(expected,
                  [&](const auto& e) { return options.writer && e.writer != *options.writer; });
    if (!options.key.empty()) std::ranges::reverse(expected);
    if (options.limit != 0 && expected.size() > options.limit) expected.resize(options.limit);
    EXPECT_EQ(Spell(Must(List(options))), Spell(expected));
  }

  void CheckResumedWatch() {
    const Watch::Options options{AnyRange(), db->database().log().BeforeGap(AnyVersion()), 0ms, 0,
                                 true};
    if (*options.after < Floor()) return;
    const std::unique_ptr<Watch> watch = db->database().OpenWatch(options, db->loop());
    std::vector<KeyEvent> seen;
    for (Position reached = 0; reached < Newest();) {
      Changes changes = Must(db->Wait(watch->Next()));
      std::ranges::move(changes.events, std::back_inserter(seen));
      reached = changes.version;
    }
    EXPECT_EQ(Spell(seen), Spell(EventsIn(options.range, *options.after, kNever)));
  }

  void Step() {
    for (std::uint64_t commits = 1 + Below(12); commits > 0; --commits) ASSERT_OK(CommitSome());
    const std::uint64_t choice = Below(100);
    if (choice < 25) {
      EXPECT_OK(Maintain());
    } else if (choice < 35) {
      LetLifetimesEnd();
    } else if (choice < 45) {
      CutPowerWhileMaintaining();
    } else if (choice < 50) {
      FailOnceWhileMaintaining();
    } else if (choice < 52) {
      FillTheDisk();
    } else if (choice < 70) {
      db->maintenance().Sweep();
    }
    // A read may make a checkpoint, which must not then move the floor from under the next.
    if (choice >= 25 && choice < 35) Checkpoint();
  }

  std::mt19937_64 random_{TestSeed()};
  std::vector<KeyEvent> events_;
  State now_;
  LeaseId lease_ = 0;
  Position floor_ = 0;
  Position may_be_gone_ = 0;
};

TEST_F(HistoryModel, ReadsHistoriesAndWatchesAgreeWithAListOfCommits) {
  for (int step = 0; step < TestRounds(kStepsEachDatabase) && !HasFailure(); ++step) {
    if (step % kStepsEachDatabase == 0) StartAfresh();
    SCOPED_TRACE(step);
    Step();
    CheckFloor();
    const Position version = AnyVersion();
    CheckReads(When::Version(version), StateAt(version));
    CheckReadsAtATime();
    CheckListing();
    CheckResumedWatch();
  }
}

}  // namespace
}  // namespace baton
