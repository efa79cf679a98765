#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/assertions.h"
#include "tests/support/test_database.h"

namespace baton {

using Txn = std::unique_ptr<Transaction>;
using Keys = std::vector<std::string>;
using PendingGet = Task<Result<std::optional<Entry>>>;

// One thread plays every transaction. A request that has to wait is simply a task that is not done.
class EngineTest : public testing::Test {
 protected:
  // Replaces the database with a new, empty one.
  template <typename Adjust>
  void Reconfigure(Adjust adjust) {
    DatabaseOptions options = TestDatabase::DefaultOptions();
    adjust(options);
    db.reset();
    db = std::make_unique<TestDatabase>(options);
  }

  // The value, "none", or the error's code.
  std::string Get(const Txn& txn, const std::string& key, Locking locking = Locking::kNone) const {
    return Outcome(txn->Get(key, locking));
  }
  std::string Outcome(PendingGet get) const {
    const Result<std::optional<Entry>> entry = db->Wait(std::move(get));
    if (!entry.ok()) return std::string(CodeName(entry.status().code()));
    return *entry ? (*entry)->value : "none";
  }

  Status Write(const Txn& txn, const Operation& write) const { return db->Wait(txn->Write(write)); }
  void Put(const Txn& txn, const std::string& key, const std::string& value) const {
    EXPECT_OK(Write(txn, Operation::Put(key, value)));
  }
  Result<baton::Commit> Commit(const Txn& txn) const { return db->Wait(txn->Commit()); }

  Keys KeysOf(Task<Result<Page>> scan) const {
    Keys keys;
    for (const Item& item : Must(db->Wait(std::move(scan))).items) keys.push_back(item.key);
    return keys;
  }

  // A transaction that holds these locks and has no snapshot yet.
  Txn Holding(Keys keys) const { return db->Begin({.lock_keys = std::move(keys)}); }

  // Whether the task is still waiting once everything runnable has run.
  template <typename T>
  bool Waits(const Task<T>& task) const {
    while (db->loop().Poll()) {
    }
    return !task.done();
  }

  void Pass(std::chrono::milliseconds time) const {
    db->clock().Advance(time);
    db->maintenance().Tick();
  }

  std::unique_ptr<TestDatabase> db = std::make_unique<TestDatabase>();
};

}  // namespace baton
