#include "txn/listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <random>
#include <set>
#include <span>

#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class Listings : public EngineTest {
 protected:
  static constexpr std::uint64_t kNumbers = 8 * CountCache::kKeysMin;

  Listings() {
    Reconfigure([](DatabaseOptions& options) { options.limits.page_bytes = 8 * kKiB; });
    OneShot fill;
    for (std::uint64_t i = 0; i < kNumbers / 2; ++i) {
      fill.operations.push_back(Operation::Put(*model_.insert(AnyKey()).first, ""));
    }
    EXPECT_OK(db->Apply(fill));
  }

  static std::string KeyAt(std::uint64_t number) { return fmt::format("{:05}", number); }
  std::string AnyKey() { return KeyAt(random_() % kNumbers); }

  Result<Listing> ListOf(const ScanOptions& options, std::uint64_t bytes_max = kMiB) {
    const Caller caller{.executor = &db->loop(), .reply_bytes_max = bytes_max};
    return db->Wait(List(db->database(), options, caller, counts_));
  }

  // Inserts, overwrites, deletes keys whether they exist or not, and lets one expire.
  void Churn() {
    Operation brief = Operation::Put(AnyKey(), "");
    brief.ttl = 1s;
    ASSERT_OK(db->Apply({.operations = {brief}}));
    db->clock().Advance(1s);
    db->maintenance().Sweep();  // It puts the key on the expirer's schedule.
    ASSERT_OK(db->maintenance().Expire());
    model_.erase(brief.key);
    OneShot writes;
    for (int i = 0; i < 8; ++i) {
      const std::string key = AnyKey();
      const bool puts = random_() % 2 == 0;
      puts ? void(model_.insert(key)) : void(model_.erase(key));
      writes.operations.push_back(puts ? Operation::Put(key, "") : Operation::Delete(key));
    }
    ASSERT_OK(db->Apply(writes));
  }

  Keys KeysIn(const ScanOptions& options, const std::set<std::string>& model) const {
    Keys keys;
    std::ranges::copy_if(model, std::back_inserter(keys),
                         [&](const std::string& key) { return options.range.Contains(key); });
    if (options.reverse) std::ranges::reverse(keys);
    return keys;
  }

  // Lists a range page by page while it changes. Each full page's total is too high by `excess`.
  void ExpectPages(ScanOptions options, std::uint64_t excess = 0) {
    const std::set<std::string> at_first = model_;
    for (;; Churn()) {
      options.limit = 1 + random_() % 600;
      const Listing listing = Must(ListOf(options));
      const Keys all = KeysIn(options, options.at ? at_first : model_);
      const bool is_full = all.size() >= options.limit;
      ASSERT_EQ(listing.total, all.size() + (is_full ? excess : 0));
      ASSERT_EQ(listing.items.size(), is_full ? options.limit : all.size());
      ASSERT_TRUE(std::ranges::equal(listing.items, std::span(all).first(listing.items.size()), {},
                                     &Item::key));
      if (!is_full) return;
      // A client may also go on from a little further than it was given.
      const std::size_t passed = std::min(all.size(), options.limit + random_() % 3);
      options.range.ResumeAfter(all[passed - 1], options.reverse);
    }
  }

  std::mt19937_64 random_{TestSeed()};
  std::set<std::string> model_;
  CountCache counts_;
  const KeyRange inner_{KeyAt(500), KeyAt(kNumbers - 500)};
};

TEST_F(Listings, TotalsAgreeWithAModelUnderWrites) {
  for (int round = 0; round < TestRounds(1); ++round) {
    for (const bool reverse : {false, true}) {
      for (const KeyRange& range : {KeyRange(), inner_}) {
        ExpectPages({.range = range, .reverse = reverse});
        const When now = When::Version(db->Figure("durable_position"));
        ExpectPages({.range = range, .reverse = reverse, .at = now});
      }
    }
  }
}

// A false count is carried to the last page, which shows that nothing was counted again.
TEST_F(Listings, TotalsGoingForwardAreDerived) {
  counts_.Note(inner_, db->Figure("durable_position"), KeysIn({inner_}, model_).size() + kMiB);
  ExpectPages({.range = inner_}, kMiB);
}

TEST_F(Listings, TotalsGoingBackAreDerived) {
  counts_.Note({}, db->Figure("durable_position"), model_.size() + kMiB);
  ExpectPages({.reverse = true}, kMiB);
}

TEST_F(Listings, RangeIsCountedAgainOnceTheChangesSinceAreGone) {
  ASSERT_EQ(Must(ListOf({.limit = 1})).total, model_.size());
  const Position deleted = db->Delete(model_.extract(model_.begin()).value());
  ASSERT_OK(db->Wait(db->maintenance().Compact(deleted, db->loop())));
  EXPECT_EQ(Must(ListOf({.limit = 1})).total, model_.size());
}

TEST_F(Listings, OneWithoutALimitIsWholeOrRefused) {
  EXPECT_EQ(Must(ListOf({}, 16 * kMiB)).items.size(), model_.size());
  EXPECT_ERROR(ListOf({}, 64 * kKiB), Code::kTooLarge, "reply");
}

}  // namespace
}  // namespace baton
