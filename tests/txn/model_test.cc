// The engine against a std::map, with pruning, checkpoints and power cuts in between.

#include <map>
#include <random>

#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"

namespace baton {
namespace {

class Model : public EngineTest {
 protected:
  using State = std::map<std::string, std::int64_t>;

  std::uint64_t Below(std::uint64_t limit) { return random_() % limit; }

  std::string AnyKey() {
    std::string key;
    for (std::uint64_t length = 1 + Below(4); length > 0; --length) key += "\0ab\xff"[Below(4)];
    return key;
  }

  KeyRange AnyRange() { return {Below(4) == 0 ? "" : AnyKey(), Below(4) == 0 ? "" : AnyKey()}; }

  static Keys KeysIn(const State& state, const KeyRange& range) {
    Keys keys;
    for (const auto& [key, value] : state) {
      if (range.Contains(key)) keys.push_back(key);
    }
    return keys;
  }

  void CheckReads(const Txn& txn, const State& state, bool may_lock) {
    const std::string key = AnyKey();
    ASSERT_EQ(Get(txn, key), state.contains(key) ? std::to_string(state.at(key)) : "none");

    ScanOptions scan{.range = AnyRange(), .limit = Below(2) * Below(30), .reverse = Below(2) == 0};
    if (may_lock) scan.locking = static_cast<Locking>(Below(4));
    Keys expected = KeysIn(state, scan.range);
    ASSERT_EQ(Must(db->Wait(txn->Count(scan.range))), expected.size());
    if (scan.reverse) std::ranges::reverse(expected);
    if (scan.limit != 0 && expected.size() > scan.limit) expected.resize(scan.limit);

    Keys found;
    for (bool more = true; more;) {
      const Page page = Must(db->Wait(txn->Scan(scan)));
      for (const Item& item : page.items) {
        ASSERT_EQ(item.value, std::to_string(state.at(found.emplace_back(item.key))));
      }
      more = page.more;
      if (more) scan.range.ResumeAfter(found.back(), scan.reverse);
      if (scan.limit != 0) scan.limit -= page.items.size();
    }
    ASSERT_EQ(found, expected);
  }

  void AnyWrite(const Txn& txn, State& state) {
    const std::string key = AnyKey();
    const auto number = static_cast<std::int64_t>(Below(100)) - 50;
    const std::uint64_t kind = Below(100);
    if (kind < 45) {
      Put(txn, key, std::to_string(state[key] = number));
    } else if (kind < 75) {
      ASSERT_OK(Write(txn, Operation::Add(key, number)));
      state[key] += number;
    } else if (kind < 99) {
      ASSERT_OK(Write(txn, Operation::Delete(key)));
      state.erase(key);
    } else {
      const KeyRange range = KeyRange::Prefix(key);
      ASSERT_EQ(Must(db->Wait(txn->Clear(range))),
                std::erase_if(state, [&](const auto& row) { return range.Contains(row.first); }));
    }
  }

  void AnyTransaction() {
    const Txn txn = db->Begin({.isolation = static_cast<Isolation>(Below(3))});
    State state = committed_;
    std::vector<State> savepoints;
    for (std::uint64_t steps = Below(30); steps > 0 && !HasFailure(); --steps) {
      const std::uint64_t kind = Below(10);
      if (kind < 6) {
        AnyWrite(txn, state);
      } else if (kind < 8) {
        CheckReads(txn, state, true);
      } else if (kind < 9 || savepoints.empty()) {
        ASSERT_OK(txn->Savepoint(std::to_string(savepoints.size())));
        savepoints.push_back(state);
      } else {
        savepoints.resize(1 + Below(savepoints.size()));
        ASSERT_OK(txn->RollBackTo(std::to_string(savepoints.size() - 1)));
        state = savepoints.back();
      }
    }
    if (Below(5) == 0) return;
    ASSERT_OK(Commit(txn));
    committed_ = state;
  }

  std::mt19937_64 random_{TestSeed()};
  State committed_;
};

TEST_F(Model, EngineAgreesWithAMap) {
  Reconfigure([](DatabaseOptions& options) {
    options.limits.page_bytes = 500;
    options.limits.read_set_entries = 4;
    options.log.segment_bytes = wal::kSegmentBytesMin;
  });
  std::vector<std::pair<Txn, State>> readers(4);
  for (int round = 0; round < TestRounds(500) && !HasFailure(); ++round) {
    AnyTransaction();
    auto& [reader, seen] = readers[Below(readers.size())];
    if (reader == nullptr || Below(4) == 0) {
      reader = db->Begin({.read_only = true, .deferrable = Below(2) == 0});
      seen = committed_;
    }
    CheckReads(reader, seen, false);

    if (Below(3) == 0) db->maintenance().Sweep();
    if (Below(30) == 0) {
      ASSERT_OK(db->maintenance().Checkpoint());
    }
    if (Below(60) == 0) {
      for (auto& open : readers) open.first.reset();
      ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut([this] { return Below(2) == 0; })));
    }
    ASSERT_EQ(db->Figure("keys"), committed_.size());
  }
}

}  // namespace
}  // namespace baton
