#pragma once

#include <iterator>
#include <string>
#include <vector>

#include "base/error.h"
#include "tests/txn/engine_test.h"
#include "txn/autocommit.h"
#include "txn/history/history_listing.h"

namespace baton {

class HistoryTest : public EngineTest {
 protected:
  History& history() const { return db->database().history(); }
  Caller caller(std::string_view writer = "") const {
    return {.executor = &db->loop(), .writer = writer};
  }

  Result<std::optional<Entry>> EntryAt(const std::string& key, const When& when) const {
    return db->Wait(history().Get(key, when, caller()));
  }
  // The value, "none", or the error's code.
  std::string ValueAt(const std::string& key, const When& when) const {
    return Outcome(history().Get(key, when, caller()));
  }
  std::string ValueAt(const std::string& key, Position version) const {
    return ValueAt(key, When::Version(version));
  }

  Result<std::vector<Item>> ScanAll(const ScanOptions& options) const {
    std::vector<Item> items;
    for (PagedScan scan(db->database(), options, db->loop());;) {
      Result<Page> page = db->Wait(scan.Next());
      BATON_TRY(page);
      std::ranges::move(page->items, std::back_inserter(items));
      if (!page->more) return items;
    }
  }

  Result<std::vector<KeyEvent>> List(const HistoryOptions& options) const {
    std::vector<KeyEvent> events;
    for (HistoryListing listing(history(), options, caller()); !listing.done();) {
      Result<std::vector<KeyEvent>> page = db->Wait(listing.Next());
      BATON_TRY(page);
      std::ranges::move(*page, std::back_inserter(events));
    }
    return events;
  }

  void Checkpoint() const { ASSERT_OK(db->maintenance().Checkpoint()); }
  Status Compact(Position floor) const {
    return db->Wait(db->maintenance().Compact(floor, db->loop()));
  }
  Position Floor() const { return db->Figure("history_position"); }
  Position Newest() const { return db->Figure("durable_position"); }
};

}  // namespace baton
